mod conformance;
mod items;
mod listening;
mod live;
mod options;
mod sending;
mod world;
