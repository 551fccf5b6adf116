CREATE TABLE IF NOT EXISTS steadypool_format (version integer PRIMARY KEY);
INSERT INTO steadypool_format SELECT 1 WHERE NOT EXISTS (SELECT FROM steadypool_format);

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
    message      text,
    -- For operators.
    paused_at    timestamptz,
    seen_at      timestamptz,
    retired_at   timestamptz
    -- Leaves room to update every row in its own page, which spares the index.
) WITH (fillfactor = 40);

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
