INSERT INTO steadypool_jobs (name)
SELECT name FROM unnest($1) AS wanted (name)
-- A conflict would wait for whoever is writing that row.
WHERE NOT EXISTS (SELECT FROM steadypool_jobs AS job WHERE job.name = wanted.name)
-- So that replicas which start together cannot deadlock.
ORDER BY name
ON CONFLICT DO NOTHING
