SELECT number, token, replica, scheduled_at, started_at, ended_at AS ends_at, outcome, message
FROM steadypool_runs WHERE job = $1
UNION ALL
SELECT number, token, replica, scheduled_at, started_at, ends_at, outcome, message
FROM steadypool_jobs WHERE name = $1 AND outcome = 'running'
ORDER BY number
