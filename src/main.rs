#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    beacon_relay::cli::main(beacon_relay::Kinds::built_in())
}
