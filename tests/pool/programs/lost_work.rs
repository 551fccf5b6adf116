//! Each function after an `expect` comment must fail to compile, with that advice.

#![allow(unused)]

use std::future::{Future, IntoFuture, Ready};
use std::pin::Pin;
use std::time::Duration;

use steadypool::*;

async fn mail() {}
fn boxed() -> Pin<Box<dyn Future<Output = ()> + Send>> {
    Box::pin(mail())
}
fn ok<T>(value: T) -> Result<T, String> {
    Ok(value)
}
fn hourly() -> Schedule {
    Schedule::every(Duration::from_secs(3600))
}
fn retrying(pool: &Pool) -> Retrying<'_, 'static> {
    pool.task("").retry(Retry::attempts(2))
}
fn wrapper<R: TaskOutput<M, Value: PlainValueUseSubmitForResult<N>>, M, N>(_: fn() -> R) {}

struct Request;
impl IntoFuture for Request {
    type Output = ();
    type IntoFuture = Ready<()>;
    fn into_future(self) -> Ready<()> {
        std::future::ready(())
    }
}

fn main() {}

// A function each, since the compiler reports one ambiguity in a body.

// expect: the pool's `spawn` or `schedule_async`, with the feature `tokio`
fn a1(pool: &Pool) { pool.execute(|| mail()); }
fn a2(pool: &Pool) { pool.submit(async || ()); }
fn a3(pool: &Pool) { pool.schedule("", hourly(), mail); }
fn a4(pool: &Pool) { pool.try_map([1], |_| mail()); }

// expect: NotAFutureUsePoolSpawnWithFeatureTokio
fn b1(pool: &Pool) { pool.compute(|| mail()); }
fn b2(pool: &Pool) { pool.spawner().map([1], |_| boxed()); }
fn b3(pool: &Pool) { pool.spawner().compute(boxed); }
fn b4(pool: &Pool) { pool.task("").compute(|| Request); }
fn b5(pool: &Pool) { pool.scope(|scope| { scope.compute(mail); }); }
fn b6(pool: &Pool) { pool.map([1], |_| mail()); }
fn b7(pool: &Pool) { pool.task("").map([1], |_| mail()); }
fn b8(pool: &Pool) { pool.try_map([1], |_| ok(mail())); }
fn b9(pool: &Pool) { pool.execute(|| ok(mail())); }
fn b10(pool: &Pool) { pool.try_execute(|| ok(mail())); }
fn b11(pool: &Pool) { pool.submit(|| ok(mail())); }
fn b12(pool: &Pool) { pool.after(Duration::ZERO, || ok(mail())); }
fn b13(pool: &Pool) { pool.schedule("", hourly(), || ok(mail())); }
fn b14(pool: &Pool) { retrying(pool).execute(|| ok(mail())); }
fn b15(pool: &Pool) { retrying(pool).submit(|| ok(mail())); }
fn b16(pool: &Pool) { retrying(pool).after(Duration::ZERO, || ok(mail())); }
fn b17(pool: &Pool, handle: Handle<u8>) { pool.compute(|| handle); }
fn b18() { wrapper(|| ok(mail())); }

// expect: PlainValueUseSubmitForResult
fn c1(pool: &Pool) { pool.execute(|| ok(ok(()))); }
fn c2(pool: &Pool) { pool.spawner().try_execute(|| ok(ok(()))); }
fn c3(pool: &Pool) { pool.scope(|scope| scope.execute(|| ok(ok(())))); }
fn c4(pool: &Pool) { pool.task("").execute(|| ok(ok(()))); }
fn c5(pool: &Pool) { pool.task("").try_execute(|| ok(ok(()))); }
fn c6(pool: &Pool) { pool.schedule("", hourly(), || ok(ok(()))); }
fn c7(pool: &Pool) { pool.task("").schedule(hourly(), || ok(ok(()))); }
fn c8(pool: &Pool) { retrying(pool).execute(|| ok(ok(()))); }
fn c9(pool: &Pool) { retrying(pool).schedule(hourly(), || ok(ok(()))); }
fn c10(pool: &Pool) { pool.map([1], ok); }
fn c11() { wrapper(|| ok(ok(()))); }

// expect: `.map_err(steadypool::DebugError)`
fn d1(pool: &Pool) { pool.submit(|| Err::<(), u16>(503)); }
fn d2(pool: &Pool) { pool.execute(|| Err::<(), _>(Some("code"))); }
fn d3(pool: &Pool) { pool.schedule("", hourly(), || Err::<(), _>(vec![1_u8])); }

// expect: MapErrToDebugError
fn e1(pool: &Pool, error: std::sync::Arc<dyn std::error::Error + Send + Sync>) { pool.execute(|| Err::<(), _>(error)); }

// expect: Spawn
fn f1(pool: &Pool) { pool.compute(|| async { 1 }); }
fn f2(pool: &Pool) { pool.map([1], async |_| mail().await); }
fn f3(pool: &Pool) { pool.execute(|| ok(async {})); }
fn f4(pool: &Pool) { pool.submit(|| ok(async {})); }
fn f5(pool: &Pool) { pool.schedule("", hourly(), || ok(async {})); }
