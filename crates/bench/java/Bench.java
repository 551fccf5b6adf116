import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.CyclicBarrier;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.ForkJoinPool;
import java.util.concurrent.Future;
import java.util.concurrent.FutureTask;
import java.util.concurrent.locks.LockSupport;

/**
 * The flood and join rows for Java's pools, step for step as in Rust. Prints nanoseconds per task,
 * one line per round.
 *
 * <p>Arguments: POOL WORKERS ROUNDS, then "flood" TASKS PRODUCERS or "join" TASKS BATCH.
 */
public final class Bench {
    private static final VarHandle FLAG = MethodHandles.arrayElementVarHandle(byte[].class);
    private static final long POLL_NANOS = 50_000;
    private static final long SETTLE_MILLIS = 5;
    // One round is too short for the JIT to reach its top tier.
    private static final long WARM_UP_NANOS = 700_000_000;
    private static final String SPINS = "+spin";
    private static final long LONGEST_SPIN_NANOS = 30_000;

    private final ExecutorService pool;
    private final boolean callerSpins;
    // Each flag counts its task's runs over all rounds.
    private final byte[] flags;
    private byte roundsDone;

    private Bench(String name, int workers, int tasks) {
        this.pool = newPool(name.replace(SPINS, ""), workers);
        this.callerSpins = name.endsWith(SPINS);
        this.flags = new byte[tasks];
    }

    public static void main(String[] args) {
        Launcher.runAndExit(() -> run(args));
    }

    private static void run(String[] args) throws Exception {
        int workers = Integer.parseInt(args[1]);
        int rounds = Integer.parseInt(args[2]);
        int tasks = Integer.parseInt(args[4]);
        int width = Integer.parseInt(args[5]);
        Bench bench = new Bench(args[0], workers, tasks);
        Callable<Double> round = () -> {
            long nanos = args[3].equals("flood") ? bench.flood(width) : bench.join(width);
            bench.endRound();
            return (double) nanos / tasks;
        };

        long start = System.nanoTime();
        do {
            round.call();
        } while (System.nanoTime() - start < WARM_UP_NANOS);
        double[] figures = new double[rounds];
        for (int i = 0; i < rounds; i++) {
            figures[i] = round.call();
        }
        for (double figure : figures) {
            System.out.println(figure);
        }
    }

    private static ExecutorService newPool(String name, int workers) {
        if (name.equals("java-ThreadPoolExecutor")) {
            return Executors.newFixedThreadPool(workers);
        }
        if (name.equals("java-ForkJoinPool")) {
            return new ForkJoinPool(workers);
        }
        throw new IllegalArgumentException("no such pool: " + name);
    }

    private long flood(int producers) throws Exception {
        CyclicBarrier ready = new CyclicBarrier(producers);
        List<Future<Long>> starts = new ArrayList<>();
        for (long part = 0; part < producers; part++) {
            int from = (int) (flags.length * part / producers);
            int to = (int) (flags.length * (part + 1) / producers);
            FutureTask<Long> producer = new FutureTask<>(() -> {
                ready.await();
                long start = System.nanoTime();
                produce(from, to);
                return start;
            });
            starts.add(producer);
            new Thread(producer).start();
        }
        long start = Long.MAX_VALUE;
        for (Future<Long> producerStart : starts) {
            start = Math.min(start, producerStart.get());
        }
        awaitFlags();
        return System.nanoTime() - start;
    }

    private void produce(int from, int to) {
        byte[] flags = this.flags;
        for (int i = from; i < to; i++) {
            int index = i;
            pool.execute(() -> set(flags, index));
        }
    }

    private long join(int batch) throws Exception {
        Future<?>[] handles = new Future<?>[batch];
        long start = System.nanoTime();
        for (int first = 0; first < flags.length; first += batch) {
            joinBatch(handles, first);
        }
        return System.nanoTime() - start;
    }

    private void joinBatch(Future<?>[] handles, int first) throws Exception {
        byte[] flags = this.flags;
        for (int i = 0; i < handles.length; i++) {
            int index = first + i;
            handles[i] = pool.submit(() -> {
                set(flags, index);
                return (long) index;
            });
        }
        for (int i = 0; i < handles.length; i++) {
            if (callerSpins && !handles[i].isDone()) {
                spin(handles[i]);
            }
            if ((Long) handles[i].get() != first + i) {
                throw new AssertionError("wrong result from task " + (first + i));
            }
        }
    }

    private static void spin(Future<?> handle) {
        long began = System.nanoTime();
        while (!handle.isDone() && System.nanoTime() - began < LONGEST_SPIN_NANOS) {
            Thread.onSpinWait();
        }
    }

    private static void set(byte[] flags, int index) {
        // The unused variable makes the call match the handle's type exactly, its fast path.
        byte unused = (byte) FLAG.getAndAdd(flags, index, (byte) 1);
    }

    private void awaitFlags() {
        for (int i = 0; i < flags.length; i++) {
            while ((byte) FLAG.getAcquire(flags, i) == roundsDone) {
                LockSupport.parkNanos(POLL_NANOS);
            }
        }
    }

    private void endRound() throws InterruptedException {
        Thread.sleep(SETTLE_MILLIS);
        for (int i = 0; i < flags.length; i++) {
            byte runs = (byte) ((byte) FLAG.getAcquire(flags, i) - roundsDone);
            if (runs != 1) {
                throw new AssertionError("task " + i + " ran " + runs + " times");
            }
        }
        roundsDone++;
    }
}
