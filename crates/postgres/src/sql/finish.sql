WITH held AS (
    SELECT name, new_outcome, new_message
    FROM unnest($1, $2, $3, $4) AS finish (name, token, new_outcome, new_message)
    JOIN steadypool_jobs AS job USING (name, token)
    WHERE outcome = 'running'
    FOR NO KEY UPDATE OF job SKIP LOCKED
), ended AS (
    UPDATE steadypool_jobs AS job
    SET (version, ends_at, outcome, message) = (version + 1, now(), new_outcome, new_message),
        last_success = CASE new_outcome WHEN 'succeeded' THEN now() ELSE last_success END
    FROM held WHERE job.name = held.name
    RETURNING job.name, number, token, replica, scheduled_at, started_at, ends_at, outcome, message
)
INSERT INTO steadypool_runs SELECT * FROM ended
ON CONFLICT DO NOTHING
