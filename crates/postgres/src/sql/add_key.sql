ALTER TABLE steadypool_format DROP CONSTRAINT IF EXISTS steadypool_format_pkey,
    ADD PRIMARY KEY (version);
