-- All columns, so that those which are added later show at once.
SELECT now(), (SELECT max(version) FROM steadypool_format) AS format, job.*
FROM unnest($1) WITH ORDINALITY AS wanted (name, place)
JOIN steadypool_jobs AS job USING (name)
ORDER BY place
