WITH unchanged AS (
    SELECT name, read_at
    FROM unnest($1, $2, $3) AS listed (name, version, read_at)
    JOIN steadypool_jobs AS job USING (name, version)
    WHERE (outcome IS DISTINCT FROM 'running' OR ends_at <= read_at)
        AND paused_at IS NULL AND (seen_at IS NULL OR seen_at <= read_at)
    ORDER BY name
    FOR NO KEY UPDATE OF job
), forgotten AS (
    DELETE FROM steadypool_runs USING unchanged WHERE job = name
)
UPDATE steadypool_jobs AS job SET retired_at = read_at
FROM unchanged WHERE job.name = unchanged.name
