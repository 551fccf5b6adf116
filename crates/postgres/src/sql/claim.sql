WITH won AS (
    SELECT DISTINCT ON (name) * FROM (
        SELECT job.*, claim.*,
            -- The clock keeps tokens rising even if the row is deleted or restored from a backup.
            greatest(version + 1, (extract(epoch FROM now()) * 1000000)::bigint) AS new_version
        FROM unnest($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11) AS claim (
            job_name, seen_version, new_through, new_next_due, new_runs, new_missed,
            new_replica, new_claimant, new_scheduled_at, new_reruns, lease
        )
        JOIN steadypool_jobs AS job ON name = job_name
        WHERE version = seen_version AND (outcome IS DISTINCT FROM 'running' OR ends_at <= now())
            -- One that has waited long for a lock would win a lease that nobody is there to use.
            AND clock_timestamp() < now() + make_interval(secs => least($13, lease / 3))
        FOR NO KEY UPDATE OF job SKIP LOCKED
    ) AS locked
), lost AS (
    INSERT INTO steadypool_runs
    SELECT name, number, token, replica, scheduled_at, started_at, ends_at,
        'lost', 'found by ' || new_replica
    FROM won WHERE outcome = 'running'
    ON CONFLICT DO NOTHING
), forgotten AS (
    DELETE FROM steadypool_runs AS run USING won
    WHERE run.job = won.name AND lease IS NOT NULL AND run.number <= won.number + 1 - $12
), moved_on AS (
    UPDATE steadypool_jobs AS job
    SET (version, through, next_due, runs, missed) =
            (new_version, new_through, new_next_due, new_runs, new_missed),
        outcome = CASE job.outcome WHEN 'running' THEN 'lost' ELSE job.outcome END
    FROM won WHERE job.name = won.name AND lease IS NULL
)
UPDATE steadypool_jobs AS job
SET (version, through, next_due, runs, missed) =
        (new_version, new_through, new_next_due, new_runs, new_missed),
    (number, token, replica, claimant, scheduled_at, reruns) =
        (job.number + 1, new_version, new_replica, new_claimant, new_scheduled_at, new_reruns),
    (started_at, ends_at, outcome, message) =
        (now(), now() + make_interval(secs => lease), 'running', NULL)
FROM won WHERE job.name = won.name AND lease IS NOT NULL
