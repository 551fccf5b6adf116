//! The process under inspection: this test binary, run again as the test `serve`.

use std::io::{self, BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc;
use std::time::Duration;
use std::{env, process};

use steadypool::{Handle, Pool, Schedule};

use crate::support::{HOSTILE, Place};

const ROLE: &str = "STEADYPOOL_TEST_SERVICE";
const READY: &str = "the service is ready";

pub struct Service(Child);

impl Service {
    pub fn start(place: &Place, role: &str) -> Self {
        let mut command = Command::new(env::current_exe().unwrap());
        command.args(["--exact", "service::serve", "--ignored", "--nocapture"]).env(ROLE, role);
        command.env("STEADYPOOL_CONTROL", "1").env("STEADYPOOL_CONTROL_DIR", place.path());
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        let mut service = Self(command.spawn().unwrap());
        let mut lines = BufReader::new(service.0.stdout.as_mut().unwrap()).lines();
        assert!(lines.any(|line| line.unwrap().ends_with(READY)), "the service ended early");
        service
    }

    pub fn pid(&self) -> u32 {
        self.0.id()
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        self.0.kill().unwrap();
        self.0.wait().unwrap();
    }
}

#[test]
#[ignore = "the other tests run this as their service"]
fn serve() {
    let Ok(role) = env::var(ROLE) else { return };
    let mail = Pool::builder().name("mail").threads(1).build().unwrap();
    mail.schedule("digest", Schedule::every(Duration::from_secs(3600)), || ()).unwrap();
    let _other = match role.as_str() {
        "troubled" => Some(troubled()),
        "napping" => Some(napping()),
        "hostile" => Some(hostile()),
        "async" => Some(crate::futures::stuck()),
        _ => None,
    };
    println!("{READY}");
    // Its input closes if the test dies without killing it.
    io::copy(&mut io::stdin(), &mut io::sink()).unwrap();
    process::exit(0);
}

fn troubled() -> Pool {
    let pool = Pool::builder().name("shop").threads(4).build().unwrap();
    pool.task("fetch rates").stall_after(Duration::from_millis(1)).execute(|| {
        let (_kept, never) = mpsc::channel::<()>();
        never.recv()
    });

    let (started, has_started) = mpsc::channel();
    let [(to_left, left), (to_right, right)] = ["charge card", "reserve item"].map(|name| {
        let (started, (give, given)) = (started.clone(), mpsc::channel::<Handle<()>>());
        let handle = pool.task(name).compute(move || {
            started.send(()).unwrap();
            given.recv().unwrap().join().unwrap();
        });
        (give, handle)
    });
    has_started.iter().take(2).for_each(drop);
    to_left.send(right).unwrap();
    to_right.send(left).unwrap();

    let often = Schedule::every(Duration::from_millis(50));
    pool.schedule("sync stock", often, || Err::<(), _>("the warehouse answered 503")).unwrap();
    pool
}

/// One nap after another, each of which lasts until it is cancelled.
fn napping() -> Pool {
    let pool = Pool::builder().name("bed").threads(1).build().unwrap();
    for _ in 0..3 {
        pool.task("nap").execute(|| steadypool::sleep(Duration::MAX));
    }
    pool
}

fn hostile() -> Pool {
    let pool = Pool::builder().name("odd").threads(1).build().unwrap();
    let often = Schedule::every(Duration::from_millis(50));
    pool.schedule(HOSTILE, often, || Err::<(), _>(HOSTILE)).unwrap();
    pool
}
