WITH held AS (
    SELECT name, lease
    FROM unnest($1, $2, $3) AS renewal (name, token, lease)
    JOIN steadypool_jobs AS job USING (name, token)
    WHERE outcome = 'running' AND ends_at > now()
    FOR NO KEY UPDATE OF job SKIP LOCKED
)
UPDATE steadypool_jobs AS job
-- A renewal that was held up on its way must not undo a later one.
SET ends_at = greatest(ends_at, now() + make_interval(secs => lease))
FROM held WHERE job.name = held.name
