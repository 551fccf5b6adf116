//! Serves this process's metrics, scrapes them, and has `promtool` evaluate the alert rules.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::process::{self, Command};
use std::time::{SystemTime, UNIX_EPOCH};
use std::{env, fs, thread};

use metrics_exporter_prometheus::{PrometheusBuilder, PrometheusHandle};
use serde_json::json;

const RULES: &str = include_str!("../../monitoring/alerts.yml");
/// `promtool` starts in 1970. The first scrape comes this many minutes on, when 0 is long ago.
const START: usize = 90;

/// It is scraped over one connection, which stays open.
pub struct Exporter(BufReader<TcpStream>);

impl Exporter {
    /// Installs the global recorder.
    pub fn install(builder: PrometheusBuilder) -> Self {
        Self::serve(builder.install_recorder().unwrap())
    }

    pub fn serve(recorder: PrometheusHandle) -> Self {
        let listener = TcpListener::bind(SocketAddr::from(([127, 0, 0, 1], 0))).unwrap();
        let client = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
        let (server, _) = listener.accept().unwrap();
        thread::spawn(move || {
            let lines = BufReader::new(&server).lines().map_while(Result::ok);
            for _end_of_request in lines.filter(String::is_empty) {
                let text = recorder.render();
                let head = format!("HTTP/1.1 200 OK\r\nContent-Length: {}\r\n\r\n", text.len());
                (&server).write_all((head + &text).as_bytes()).unwrap();
            }
        });
        Self(BufReader::new(client))
    }

    /// The series of one pool, whose clock reads `now`.
    pub fn scrape(&mut self, pool: &str, now: SystemTime) -> Scrape {
        self.0.get_ref().write_all(b"GET /metrics HTTP/1.1\r\nHost: test\r\n\r\n").unwrap();
        let head = (&mut self.0).lines().map(Result::unwrap).take_while(|line| !line.is_empty());
        let length = head.last().unwrap().strip_prefix("Content-Length: ").unwrap().parse();
        let mut text = String::new();
        (&mut self.0).take(length.unwrap()).read_to_string(&mut text).unwrap();

        let label = format!("{{pool=\"{pool}\"");
        let samples = text.lines().filter(|line| line.contains(&label)).map(|line| {
            let (series, value) = line.rsplit_once(' ').unwrap();
            (series.to_owned(), value.parse().unwrap())
        });
        Scrape { samples: samples.collect(), at: now.duration_since(UNIX_EPOCH).unwrap().as_secs() }
    }
}

#[derive(Clone, Debug)]
pub struct Scrape {
    samples: BTreeMap<String, f64>,
    at: u64,
}

impl Scrape {
    /// Whether a series that has all these `parts` is above zero.
    pub fn shows(&self, parts: &[&str]) -> bool {
        let is_it = |series: &str| parts.iter().all(|part| series.contains(part));
        self.samples.iter().any(|(series, &value)| is_it(series) && value > 0.0)
    }
}

/// Takes `scrapes` to be a minute apart, and the first that Prometheus ever made. Asserts which of
/// the alerts that match `selector` fire at the last, each as its name and its severity.
#[track_caller]
pub fn assert_alerts(scrapes: &[Scrape], selector: &str, expected: &[(&str, &str)]) {
    let shift = scrapes[0].at as f64 - (START * 60) as f64;
    let mut columns = BTreeMap::<&str, Vec<String>>::new();
    for (minute, scrape) in scrapes.iter().enumerate() {
        for (series, &value) in &scrape.samples {
            let is_time = series.contains("_timestamp_seconds") && value > 0.0;
            let column = columns.entry(series).or_default();
            column.resize(START + minute, "_".to_owned());
            column.push((if is_time { value - shift } else { value }).to_string());
        }
    }
    let input =
        columns.iter().map(|(series, it)| json!({"series": series, "values": it.join(" ")}));
    let firing = expected.iter().map(|(name, severity)| {
        let labels = format!(r#"{{alertname="Steadypool{name}", severity="{severity}"}}"#);
        json!({"labels": labels, "value": 1})
    });
    let query = json!({
        "expr": format!(r#"group by (alertname, severity) (ALERTS{{alertstate="firing", {selector}}})"#),
        "eval_time": format!("{}m", START + scrapes.len() - 1),
        "exp_samples": Vec::from_iter(firing),
    });
    let test = json!({
        "rule_files": ["alerts.yml"],
        "evaluation_interval": "1m",
        "tests": [{"interval": "1m", "input_series": Vec::from_iter(input), "promql_expr_test": [query]}],
    });

    let folder = env::temp_dir().join(format!("steadypool-alerts-{}", process::id()));
    fs::create_dir(&folder).unwrap();
    fs::write(folder.join("alerts.yml"), RULES).unwrap();
    fs::write(folder.join("test.yml"), test.to_string()).unwrap();
    let output =
        Command::new("promtool").args(["test", "rules", "test.yml"]).current_dir(&folder).output();
    fs::remove_dir_all(&folder).unwrap();
    let output = output.expect("promtool is on the PATH");
    let said = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    assert!(output.status.success(), "{said}\nat {:#?}", scrapes.last());
}
