DELETE FROM steadypool_jobs
WHERE name = $1 AND (outcome IS DISTINCT FROM 'running' OR ends_at <= now())
