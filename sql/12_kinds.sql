-- Kinds, and the table that each gets.

-- Gives the kind its table, if it has none of that name yet, and returns its value for the `kind` column.
CREATE OR REPLACE FUNCTION hubsync.kinds_register(api_group text, kind_name text, table_name text) RETURNS text
LANGUAGE plpgsql SET lock_timeout = '2s' AS $$
#variable_conflict use_variable
DECLARE
    known hubsync.kinds;
    rival hubsync.kinds;
    label text;
BEGIN
    SELECT * INTO known FROM hubsync.kinds k WHERE k.api_group = api_group AND k.kind_name = kind_name;
    IF known.table_name = table_name THEN
        RETURN known.kind;
    END IF;
    SELECT * INTO rival FROM hubsync.kinds k WHERE k.table_name = table_name;
    IF to_regclass(format('spec.%I', table_name)) IS NOT NULL THEN
        RAISE 'spec.% is taken%: set another "table" for % in the config',
            table_name, coalesce(' by ' || rival.kind_name || '.' || rival.api_group, ''), kind_name
            USING ERRCODE = 'HS003';
    END IF;
    IF known.kind IS NOT NULL THEN
        EXECUTE format('ALTER TABLE spec.%I RENAME TO %I', known.table_name, table_name);
        UPDATE hubsync.kinds k SET table_name = table_name WHERE k.kind = known.kind;
        RETURN known.kind;
    END IF;

    label := kind_name;
    IF EXISTS (SELECT FROM hubsync.kinds k WHERE k.kind = label) THEN
        label := kind_name || '.' || coalesce(nullif(api_group, ''), 'core');
    END IF;
    INSERT INTO hubsync.kinds (kind, api_group, kind_name, table_name) VALUES (label, api_group, kind_name, table_name);
    -- PARTITION OF would wait for every open reader of spec.objects; ATTACH does not.
    EXECUTE format(
        'CREATE TABLE spec.%I (LIKE spec.objects INCLUDING DEFAULTS INCLUDING CONSTRAINTS INCLUDING COMMENTS)', table_name
    );
    EXECUTE format('ALTER TABLE spec.objects ATTACH PARTITION spec.%I FOR VALUES IN (%L)', table_name, label);
    EXECUTE format('COMMENT ON TABLE spec.%I IS %L', table_name, 'The top hub''s objects of kind ' || label || '.');
    EXECUTE format('GRANT SELECT ON spec.%I TO hubsync_reader', table_name);
    RETURN label;
END $$;
