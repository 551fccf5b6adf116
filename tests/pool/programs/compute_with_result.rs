fn main() {
    steadypool::Pool::new(1).compute(|| "7".parse::<u8>());
}
