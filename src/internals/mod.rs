//! Entry points for the fuzz targets and the benchmarks.

pub mod bench;
pub mod fuzz;
