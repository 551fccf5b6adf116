UPDATE steadypool_jobs
SET (paused_at, version, through) = (NULL, version + 1, greatest(through, now()))
WHERE name = $1 AND paused_at IS NOT NULL
