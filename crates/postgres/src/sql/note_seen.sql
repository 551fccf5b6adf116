UPDATE steadypool_jobs SET seen_at = now()
WHERE name IN (SELECT name FROM steadypool_jobs WHERE name = ANY ($1) FOR NO KEY UPDATE SKIP LOCKED)
