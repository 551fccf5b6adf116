fn main() {
    steadypool::Pool::new(1).submit(|| 42_u8);
}
