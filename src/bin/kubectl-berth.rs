//! The same command, under the name by which kubectl finds its plugins.

fn main() -> std::process::ExitCode {
    berth::run()
}
