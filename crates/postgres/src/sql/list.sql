SELECT now(), (SELECT max(version) FROM steadypool_format) AS format, job.*
FROM steadypool_jobs AS job
