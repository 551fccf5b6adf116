/** Ends the JVM with the measurement, which the pool's threads would otherwise keep alive. */
final class Launcher {
    interface Measurement {
        void run() throws Exception;
    }

    static void runAndExit(Measurement measurement) {
        try {
            measurement.run();
            System.exit(0);
        } catch (Throwable failure) {
            failure.printStackTrace();
            System.exit(1);
        }
    }
}
