use std::time::Duration;

fn main() {
    let pool = steadypool::Pool::builder().name("strict").threads(1).build().unwrap();
    pool.task("errs").execute(|| Err::<(), _>("no route"));
    pool.task("panics").execute(|| panic!("boom"));
    pool.execute(|| loop {});
    pool.close(Duration::from_secs(30));
}
