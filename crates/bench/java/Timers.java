import java.io.File;
import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.nio.file.Files;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.Future;
import java.util.concurrent.ScheduledThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicIntegerArray;

/**
 * The timer rows for ScheduledThreadPoolExecutor, step for step as in Rust but for a warm-up of the
 * JIT. Prints one figure per round.
 *
 * <p>Arguments: POOL WORKERS ROUNDS, then "cancel", "bytes", "lateness" or "waiting", then TIMERS
 * PERCENTILE.
 */
public final class Timers {
    private static final long HOUR_MILLIS = 3_600_000;
    private static final long SPACING_NANOS = 2_037_000;
    private static final long LEAD_NANOS = 20_000_000;

    private final ScheduledThreadPoolExecutor pool;

    private Timers(int workers) {
        pool = new ScheduledThreadPoolExecutor(workers);
        pool.setRemoveOnCancelPolicy(true);
        pool.prestartAllCoreThreads();
    }

    public static void main(String[] args) {
        Launcher.runAndExit(() -> run(args));
    }

    private static void run(String[] args) throws Exception {
        Timers bench = new Timers(Integer.parseInt(args[1]));
        int timers = Integer.parseInt(args[4]);
        int percentile = Integer.parseInt(args[5]);
        Callable<Double> round;
        if (args[3].equals("cancel")) {
            for (int i = 0; i < 10; i++) {
                bench.scheduleAndCancel(50_000);
            }
            round = () -> bench.scheduleAndCancel(timers);
        } else if (args[3].equals("lateness")) {
            for (int i = 0; i < 3; i++) {
                bench.lateness(10_000, 5_000, percentile);
            }
            round = () -> bench.lateness(timers, SPACING_NANOS, percentile);
        } else if (args[3].equals("bytes")) {
            round = () -> bench.bytes(timers);
        } else {
            round = () -> bench.wakeUps(timers);
        }
        for (int i = Integer.parseInt(args[2]); i > 0; i--) {
            System.out.println(round.call());
        }
    }

    private void fill(Future<?>[] handles, AtomicIntegerArray runs) {
        for (int i = 0; i < handles.length; i++) {
            int index = i;
            long delay = HOUR_MILLIS + i * 2_654_435_761L % HOUR_MILLIS;
            Runnable task = () -> runs.incrementAndGet(index);
            handles[i] = pool.schedule(task, delay, TimeUnit.MILLISECONDS);
        }
    }

    private static void cancelAll(Future<?>[] handles) {
        for (Future<?> handle : handles) {
            if (!handle.cancel(false)) {
                throw new AssertionError("a timer fired early");
            }
        }
    }

    private double scheduleAndCancel(int timers) {
        Future<?>[] handles = new Future<?>[timers];
        AtomicIntegerArray runs = new AtomicIntegerArray(timers);
        long start = System.nanoTime();
        fill(handles, runs);
        cancelAll(handles);
        long nanos = System.nanoTime() - start;
        expectRuns(runs, 0);
        return (double) nanos / timers;
    }

    private double bytes(int timers) {
        Future<?>[] handles = new Future<?>[timers];
        AtomicIntegerArray runs = new AtomicIntegerArray(timers);
        long before = liveBytes();
        fill(handles, runs);
        long bytes = liveBytes() - before;
        cancelAll(handles);
        expectRuns(runs, 0);
        return (double) bytes / timers;
    }

    private static long liveBytes() {
        System.gc();
        return ManagementFactory.getMemoryMXBean().getHeapMemoryUsage().getUsed();
    }

    private double lateness(int timers, long spacing, int percentile) throws Exception {
        AtomicIntegerArray runs = new AtomicIntegerArray(timers);
        long[] due = new long[timers];
        long[] late = new long[timers];
        List<Future<?>> handles = new ArrayList<>();
        for (int i = 0; i < timers; i++) {
            int index = i;
            Runnable task = () -> {
                late[index] = System.nanoTime() - due[index];
                runs.incrementAndGet(index);
            };
            long delay = LEAD_NANOS + spacing * i;
            due[i] = System.nanoTime() + delay;
            handles.add(pool.schedule(task, delay, TimeUnit.NANOSECONDS));
        }
        TimeUnit.NANOSECONDS.sleep(LEAD_NANOS + spacing * timers);
        for (Future<?> handle : handles) {
            handle.get();
        }
        expectRuns(runs, 1);
        Arrays.sort(late);
        if (late[0] < 0) {
            throw new AssertionError("a timer fired early");
        }
        return late[(timers * percentile + 99) / 100 - 1] / 1e3;
    }

    private double wakeUps(int timers) throws Exception {
        Future<?>[] handles = new Future<?>[timers];
        AtomicIntegerArray runs = new AtomicIntegerArray(timers);
        fill(handles, runs);
        Thread.sleep(2_000);
        long before = poolSwitches();
        Thread.sleep(1_000);
        long switches = poolSwitches() - before;
        cancelAll(handles);
        expectRuns(runs, 0);
        return switches;
    }

    /** Of the pool's threads alone: the JVM's own wake whether or not there is a pool. */
    private long poolSwitches() throws Exception {
        long switches = 0;
        int found = 0;
        for (File thread : new File("/proc/self/task").listFiles()) {
            List<String> status;
            try {
                status = Files.readAllLines(thread.toPath().resolve("status"));
            } catch (IOException ended) {
                continue;
            }
            if (status.get(0).contains("pool-")) {
                found++;
                for (String line : status) {
                    if (line.contains("ctxt_switches")) {
                        switches += Long.parseLong(line.replaceAll("\\D", ""));
                    }
                }
            }
        }
        if (found != pool.getPoolSize()) {
            throw new AssertionError("found " + found + " of the pool's threads");
        }
        return switches;
    }

    private static void expectRuns(AtomicIntegerArray runs, int expected) {
        for (int i = 0; i < runs.length(); i++) {
            if (runs.get(i) != expected) {
                throw new AssertionError("timer " + i + " ran " + runs.get(i) + " times");
            }
        }
    }
}
