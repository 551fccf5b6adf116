//! A throw-away PostgreSQL on loopback, for the tests and the drill. It needs Linux.

use std::fs::{self, File, Permissions};
use std::net::Ipv4Addr;
use std::os::unix::fs::{PermissionsExt, chown};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{self, Child, Command};
use std::sync::atomic::{AtomicU8, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use postgres::{Client, NoTls};
use rustix::process::{Pid, Signal, geteuid, kill_process};
use tempfile::TempDir;

pub const PASSWORD: &str = "hunter2-s3cret";
/// Far longer than anything should take, even on a loaded machine.
pub const PATIENCE: Duration = Duration::from_secs(60);
/// PostgreSQL refuses to run as root.
const NOBODY: u32 = 65534;

/// Waits for a condition that nothing signals.
#[track_caller]
pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < PATIENCE, "gave up waiting until {what}");
        thread::sleep(Duration::from_millis(2));
    }
}

pub fn signal(process: u32, signal: Signal) {
    let _it_may_have_exited = kill_process(Pid::from_raw(process.cast_signed()).unwrap(), signal);
}

pub struct Server {
    pub address: Ipv4Addr,
    pub port: u16,
    folder: TempDir,
    postmaster: Option<Child>,
}

impl Server {
    /// Starts one that does not wait for the disk.
    pub fn new() -> Self {
        let mut server = Self::stopped();
        server.configure("fsync = off");
        server.start();
        server
    }

    pub fn stopped() -> Self {
        // An address of its own, and a port below the ephemeral ones: nothing takes its place while
        // it is down.
        static SERVERS: AtomicU8 = AtomicU8::new(2);
        let [_, high, middle, low] = process::id().to_be_bytes();
        let address = Ipv4Addr::new(127, middle, low, SERVERS.fetch_add(1, Ordering::Relaxed));
        let (port, folder) = (20_000 + 2 * u16::from(high), TempDir::new().unwrap());
        let server = Self { address, port, folder, postmaster: None };

        hand_over(server.folder());
        server.write("password", PASSWORD);
        let mut initdb = server.command(program("initdb"));
        initdb.args(["-D", "data", "-U", "app", "--pwfile=password", "-A", "scram-sha-256"]);
        initdb.args(["--no-sync", "--no-locale", "-E", "UTF8"]);
        let status = initdb.status().expect("PostgreSQL is installed");
        assert!(status.success(), "initdb failed:\n{}", server.log());
        server.configure(&format!(
            "listen_addresses = '{address}'\nport = {port}\nunix_socket_directories = '{}'",
            server.folder().display()
        ));
        server
    }

    /// Adds settings for the next start.
    pub fn configure(&self, settings: &str) {
        let name = "data/postgresql.auto.conf";
        let before = fs::read_to_string(self.folder().join(name)).unwrap();
        self.write(name, &format!("{before}\n{settings}\n"));
    }

    pub fn start(&mut self) {
        let mut postmaster =
            self.command(program("postgres")).args(["-D", "data"]).spawn().unwrap();
        let (file, id) = (self.folder().join("data/postmaster.pid"), postmaster.id().to_string());
        wait_until("the server is ready", || {
            assert!(postmaster.try_wait().unwrap().is_none(), "it exited:\n{}", self.log());
            let state = fs::read_to_string(&file).unwrap_or_default();
            state.lines().next() == Some(&id) && state.trim_end().ends_with("ready")
        });
        self.postmaster = Some(postmaster);
    }

    /// Stops it as a crash would, so that it has to recover.
    pub fn stop(&mut self) {
        self.thaw();
        if let Some(mut postmaster) = self.postmaster.take() {
            signal(postmaster.id(), Signal::QUIT);
            postmaster.wait().unwrap();
        }
    }

    /// The system goes on accepting connections for it.
    pub fn freeze(&self) {
        for processes in [Vec::from_iter(self.postmaster_id()), self.processes()] {
            processes.iter().for_each(|&process| signal(process, Signal::STOP));
            let is_halted = |&process: &u32| stat(process).is_none_or(|it| "TZ".contains(&it[0]));
            wait_until("the server is frozen", || processes.iter().all(is_halted));
        }
    }

    pub fn thaw(&self) {
        self.processes().into_iter().for_each(|process| signal(process, Signal::CONT));
    }

    /// The postmaster's children, and then itself.
    pub fn processes(&self) -> Vec<u32> {
        let Some(postmaster) = self.postmaster_id() else { return Vec::new() };
        let entries = fs::read_dir("/proc").unwrap().flatten();
        let all = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
        let is_child =
            |&process: &u32| stat(process).is_some_and(|it| it[1].parse() == Ok(postmaster));
        all.filter(is_child).chain([postmaster]).collect()
    }

    fn postmaster_id(&self) -> Option<u32> {
        self.postmaster.as_ref().map(Child::id)
    }

    pub fn url(&self) -> String {
        format!("postgres://app:{PASSWORD}@{}:{}/postgres", self.address, self.port)
    }

    pub fn client(&self) -> Client {
        Client::connect(&self.url(), NoTls).unwrap()
    }

    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// Writes a file that only the server's user can read.
    pub fn write(&self, name: &str, text: &str) -> PathBuf {
        let path = self.folder().join(name);
        fs::write(&path, text).unwrap();
        fs::set_permissions(&path, Permissions::from_mode(0o600)).unwrap();
        hand_over(&path);
        path
    }

    /// Runs a program as the server's user, in its folder and with its log.
    pub fn command(&self, program: PathBuf) -> Command {
        let log =
            File::options().create(true).append(true).open(self.folder().join("log")).unwrap();
        let mut command = Command::new(program);
        command.current_dir(self.folder()).stdout(log.try_clone().unwrap()).stderr(log);
        if geteuid().is_root() {
            command.uid(NOBODY).gid(NOBODY);
        }
        command
    }

    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(self.folder().join("log")).unwrap()).into()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.stop();
    }
}

/// The fields of `/proc/PID/stat` from the third on.
pub fn stat(process: u32) -> Option<Vec<String>> {
    let line = fs::read_to_string(format!("/proc/{process}/stat")).ok()?;
    Some(line.rsplit_once(')')?.1.split_whitespace().map(str::to_owned).collect())
}

/// Debian keeps these programs off a user's `PATH`.
pub fn program(name: &str) -> PathBuf {
    let versions = fs::read_dir("/usr/lib/postgresql").into_iter().flatten().flatten();
    let folders = versions.map(|version| version.path().join("bin")).chain(["/usr/sbin".into()]);
    folders
        .map(|folder| folder.join(name))
        .filter(|path| path.exists())
        .max()
        .unwrap_or(name.into())
}

fn hand_over(path: &Path) {
    if geteuid().is_root() {
        chown(path, Some(NOBODY), Some(NOBODY)).unwrap();
    }
}
