//! Finding the id, the method and the payload of every line, for each shape of traffic.

fn main() -> std::process::ExitCode {
    linewire_benches::Benchmark::new().run()
}
