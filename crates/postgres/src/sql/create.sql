-- Sent as one message, which makes it one transaction. Its lock ends with it, so a pooler is no harm.
SET TRANSACTION ISOLATION LEVEL READ COMMITTED;
SET LOCAL client_min_messages = warning;

-- IF NOT EXISTS alone fails when two replicas get here together. The key spells "steadypo".
SELECT pg_advisory_xact_lock(8319385880632062063);

CREATE TABLE IF NOT EXISTS steadypool_format AS SELECT 1 AS version;

CREATE TABLE IF NOT EXISTS steadypool_jobs (
    name         text PRIMARY KEY,
    created_at   timestamptz NOT NULL DEFAULT now(),
    version      bigint NOT NULL DEFAULT 0,
    through      timestamptz NOT NULL DEFAULT now(),
    next_due     timestamptz,
    runs         bigint NOT NULL DEFAULT 0,
    missed       bigint NOT NULL DEFAULT 0,
    last_success timestamptz,
    -- The latest run.
    number       bigint NOT NULL DEFAULT 0,
    token        bigint,
    replica      text,
    claimant     bigint,
    scheduled_at timestamptz,
    reruns       bigint,
    started_at   timestamptz,
    ends_at      timestamptz,
    outcome      text,
    message      text
) WITH (fillfactor = 40); -- Room to update every row in its own page, which spares the index.

CREATE TABLE IF NOT EXISTS steadypool_runs (
    job          text REFERENCES steadypool_jobs ON DELETE CASCADE,
    number       bigint,
    token        bigint NOT NULL,
    replica      text NOT NULL,
    scheduled_at timestamptz NOT NULL,
    started_at   timestamptz NOT NULL,
    ended_at     timestamptz NOT NULL,
    outcome      text NOT NULL,
    message      text,
    PRIMARY KEY (job, number)
);
