use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use steadypool::store::{JobStore, Run};
use steadypool::{
    Failure, FailureKind, Job, JobRun, ManualClock, Pool, Replica, Schedule, TaskOutput,
    current_run,
};

use super::{LEASE, Server, store, wait_until};

/// A replica with a pool of one worker, which notes its runs and reports.
pub struct Node {
    pub pool: Pool,
    pub clock: ManualClock,
    pub replica: Replica,
    runs: Arc<Mutex<Vec<JobRun>>>,
    reports: Arc<Mutex<Vec<Failure>>>,
}

impl Node {
    pub fn new(server: &Server, name: &str) -> Self {
        Self::on(store(&server.url()), name)
    }

    pub fn on(store: impl JobStore, name: &str) -> Self {
        Self::build(store, name, Some(ManualClock::starting_at(SystemTime::now())))
    }

    /// Without a clock, it is in real time.
    pub fn build(store: impl JobStore, name: &str, clock: Option<ManualClock>) -> Self {
        let reports = Arc::<Mutex<Vec<_>>>::default();
        let sink = Arc::clone(&reports);
        let mut pool = Pool::builder()
            .threads(1)
            .stall_after(Duration::MAX)
            .on_failure(move |failure| sink.lock().unwrap().push(failure.clone()));
        if let Some(clock) = &clock {
            pool = pool.clock(clock.clone());
        }
        Self {
            pool: pool.build().unwrap(),
            clock: clock.unwrap_or_default(),
            replica: Replica::builder().name(name).lease(LEASE).build(store).unwrap(),
            runs: Arc::default(),
            reports,
        }
    }

    /// Schedules the job "sync" with nothing to do, and waits for what that sets off.
    pub fn share(&self, schedule: Schedule) -> Job {
        let job = self.start(schedule, || ());
        self.pool.wait_idle();
        job
    }

    /// Schedules the job "sync".
    pub fn start<R: TaskOutput<M> + 'static, M>(
        &self,
        schedule: Schedule,
        body: impl FnMut() -> R + Send + 'static,
    ) -> Job {
        self.pool.schedule("sync", schedule.shared(&self.replica), self.noting(body)).unwrap()
    }

    /// Schedules the job "sync", and returns once a run of it is under way.
    pub fn begin<R: TaskOutput<M> + 'static, M>(
        &self,
        schedule: Schedule,
        body: impl FnMut() -> R + Send + 'static,
    ) -> Job {
        let job = self.start(schedule, body);
        wait_until("the run has begun", || !self.ticks().is_empty());
        job
    }

    pub fn noting<R, F: FnMut() -> R>(&self, mut body: F) -> impl FnMut() -> R + use<R, F> {
        let runs = Arc::clone(&self.runs);
        move || {
            runs.lock().unwrap().push(current_run().unwrap());
            body()
        }
    }

    /// Has each job look at the store, and waits for what that sets off.
    pub fn look(&self) {
        self.clock.advance(LEASE);
        self.pool.wait_idle();
    }

    /// Lets a third of a lease pass, and waits until the job knows that it was renewed.
    pub fn renew(&self, job: &Job) {
        let before = Self::last_run(job).until;
        self.clock.advance(LEASE / 3);
        wait_until("the lease is renewed", || Self::last_run(job).until > before);
    }

    pub fn last_run(job: &Job) -> Run {
        job.status().shared.unwrap().last_run.unwrap()
    }

    /// Those that runs here were for.
    pub fn ticks(&self) -> Vec<SystemTime> {
        self.runs.lock().unwrap().iter().map(JobRun::scheduled_at).collect()
    }

    pub fn tokens(&self) -> Vec<u64> {
        self.runs.lock().unwrap().iter().map(|run| run.fencing_token().unwrap()).collect()
    }

    pub fn reports(&self) -> Vec<Failure> {
        self.reports.lock().unwrap().clone()
    }

    pub fn kinds(&self) -> Vec<FailureKind> {
        self.reports().iter().map(Failure::kind).collect()
    }

    /// Ends the replica as a deploy would.
    pub fn leave(self) {
        self.pool.shutdown();
    }
}

impl Server {
    /// Makes the job "sync" known, and then lets `hours` pass with every replica down.
    pub fn neglect(&self, schedule: Schedule, hours: u32) {
        let node = Node::new(self, "earlier");
        node.share(schedule);
        node.leave();
        self.pass_hours(hours);
    }
}
