-- The new version fails every claim that was worked out before the pause.
UPDATE steadypool_jobs SET (paused_at, version) = (now(), version + 1)
WHERE name = $1 AND paused_at IS NULL
