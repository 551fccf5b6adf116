SELECT now(), (SELECT max(version) FROM steadypool_format) AS format,
    created_at, version, through, next_due, runs, missed, last_success,
    token, replica, claimant, scheduled_at, reruns, started_at, ends_at, outcome, message
FROM unnest($1) WITH ORDINALITY AS wanted (name, place)
JOIN steadypool_jobs USING (name)
ORDER BY place
