-- The new version fails every claim that was worked out before the pause.
UPDATE steadypool_jobs
-- A claim can overtake this statement, and must not pass for a run asked for during the pause.
SET (paused_at, version) = (greatest(now(), started_at), version + 1)
WHERE name = $1 AND paused_at IS NULL
