-- Sent as one message with what follows, which makes them one transaction. Its lock ends with it, so
-- a pooler is no harm.
SET TRANSACTION ISOLATION LEVEL READ COMMITTED;
SET LOCAL client_min_messages = warning;

-- IF NOT EXISTS alone fails when two replicas get here together. The key spells "steadypo".
SELECT pg_advisory_xact_lock(8319385880632062063);
