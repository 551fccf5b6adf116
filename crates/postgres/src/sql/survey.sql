WITH named AS (
    SELECT coalesce(replace(part[1], '""', '"'), lower(part[2])) AS schema
    FROM regexp_matches(
        current_setting('search_path'), '"((?:[^"]|"")*)"|([^,[:space:]]+)', 'g'
    ) AS part
), visible AS (
    SELECT class.oid, relname, relowner, nspname, place
    FROM unnest(current_schemas(false)) WITH ORDINALITY AS path (nspname, place)
    JOIN pg_namespace AS schema USING (nspname)
    JOIN pg_class AS class ON relnamespace = schema.oid
    WHERE relname IN ('steadypool_format', 'steadypool_jobs', 'steadypool_runs')
), home (schema) AS (
    -- Tables further along the search path are another service's. But "$user" puts a schema first
    -- as soon as someone creates it, and that must not hide the tables which the role was using.
    SELECT coalesce((
        SELECT nspname FROM visible
        WHERE place = 1 OR (place = 2 AND has_table_privilege(oid, 'SELECT')
            AND current_schema() NOT IN (SELECT schema FROM named))
        ORDER BY place LIMIT 1
    ), current_schema())
), own AS (
    SELECT visible.* FROM visible JOIN home ON nspname = schema
)
SELECT quote_ident(current_user) AS role, quote_ident(schema) AS schema,
    coalesce(has_schema_privilege(schema, 'CREATE'), false) AS may_create,
    NOT EXISTS (SELECT FROM own WHERE NOT pg_has_role(relowner, 'USAGE')) AS may_alter,
    EXISTS (SELECT FROM own WHERE relname = 'steadypool_format') AS has_format,
    (SELECT count(*) = 3 FROM own) AS has_tables,
    (
        SELECT count(*) = 3 FROM own JOIN pg_attribute ON attrelid = own.oid
        WHERE relname = 'steadypool_jobs' AND attname IN ('paused_at', 'seen_at', 'retired_at')
    ) AS has_columns,
    EXISTS (
        SELECT FROM own JOIN pg_index ON indrelid = own.oid
        WHERE relname = 'steadypool_format' AND indisprimary
    ) AS has_key
FROM home
