mod answers;
mod index;
mod listening;
mod live;
mod mock;
mod relay;
