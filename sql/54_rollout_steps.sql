-- The hub service's part. Deciding only reads, so a rollout that waits writes nothing.

-- What is due: start, begin, hold, release, fail, falter, recover, open or finish.
-- Else wait, or null if only an edit can bring work.
-- `settled` says that the namespace's latest edits have had time to gather.
CREATE OR REPLACE FUNCTION hubsync.rollouts_due(
    ns text, settled boolean, OUT step text, OUT stage text, OUT why text, OUT unhealthy_for interval
)
LANGUAGE plpgsql STABLE SET jit = off SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    -- With no deadline nothing else ends the wait for a stage that will never be healthy, and its fix must get through.
    stalled CONSTANT interval := '5 minutes';
    r hubsync.rollouts := (SELECT x FROM hubsync.rollouts x WHERE namespace = ns);
    synced boolean := (SELECT synced_at IS NOT NULL FROM hubsync.lease);
    deadline interval;
    g record;
    healthy boolean := true;
    soaked boolean := true;
BEGIN
    IF r.phase = 'starting' THEN
        step := CASE WHEN synced THEN 'start' ELSE 'wait' END;
        RETURN;
    ELSIF r.phase IS DISTINCT FROM 'progressing'
        AND NOT EXISTS (SELECT FROM hubsync.rollout_heads WHERE namespace = ns AND revision > r.handled)
    THEN
        RETURN;
    END IF;
    step := 'wait';
    -- A stage's time starts over when one of its leaves is resumed.
    unhealthy_for := coalesce(r.healthy_since, now()) - greatest(r.deadline_from, (
        SELECT max(b.resumed_at) FROM hubsync.pauses b
        WHERE b.resumed_at > r.deadline_from AND (b.leaf IS NULL OR EXISTS (
            SELECT FROM hubsync.stage_members m WHERE m.namespace = ns AND m.leaf = b.leaf AND m.position <= r.position
        ))
    ));
    IF EXISTS (SELECT FROM hubsync.frozen_leaves WHERE namespace = ns)
        OR EXISTS (SELECT FROM hubsync.pauses WHERE leaf IS NULL AND resumed_at IS NULL)
    THEN
        step := CASE WHEN r.phase = 'progressing' AND r.healthy_since IS NOT NULL THEN 'falter' ELSE step END;
        RETURN;
    ELSIF r.phase <> 'progressing' THEN
        step := CASE WHEN settled AND synced THEN 'begin' ELSE step END;
        RETURN;
    END IF;

    IF r.held <> EXISTS (SELECT FROM hubsync.untried_holds WHERE namespace = ns) THEN
        step := CASE WHEN r.held THEN 'release' ELSE 'hold' END;
        RETURN;
    ELSIF r.held THEN
        RETURN;
    END IF;

    deadline := (SELECT make_interval(secs => (rollout ->> 'deadline')::float8) FROM hubsync.placements WHERE namespace = ns);
    FOR g IN SELECT * FROM hubsync.stage_gates WHERE namespace = ns AND position <= r.position ORDER BY position LOOP
        IF g.broken OR (g.overdue AND unhealthy_for > deadline) THEN
            step := 'fail';
            stage := g.stage;
            why := CASE WHEN g.broken
                THEN format('%s of %s leaves failed; %s', g.failed, g.leaves, g.trouble)
                ELSE format('only %s of %s leaves were healthy by the deadline; %s', g.healthy, g.leaves, g.trouble)
            END;
            RETURN;
        END IF;
        healthy := healthy AND g.passing;
        soaked := g.soaked;
    END LOOP;

    IF healthy <> (r.healthy_since IS NOT NULL) THEN
        step := CASE WHEN healthy THEN 'recover' ELSE 'falter' END;
    ELSIF healthy AND soaked THEN
        step := coalesce((
            SELECT CASE WHEN approval AND approved_at IS NULL THEN 'wait' ELSE 'open' END
            FROM hubsync.stages WHERE namespace = ns AND position = r.position + 1
        ), 'finish');
    ELSIF NOT healthy AND deadline IS NULL AND unhealthy_for > stalled AND settled AND synced
        AND EXISTS (SELECT FROM hubsync.rollout_heads WHERE namespace = ns AND revision > r.handled)
    THEN
        step := 'begin';
    END IF;
END $$;

-- Takes the step that is due now, behind the fence: an operator may have moved the rollout since it was last read.
CREATE OR REPLACE FUNCTION hubsync.hub_rollouts_step(ns text, settled boolean) RETURNS text
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    due record := hubsync.rollouts_due(ns, settled);
BEGIN
    CASE due.step
    WHEN 'start' THEN
        PERFORM hubsync.rollouts_start(ns, hubsync.feed_advance(false));
    WHEN 'begin' THEN
        PERFORM hubsync.rollouts_begin(ns, false, NULL, hubsync.feed_advance(false));
    WHEN 'open' THEN
        PERFORM hubsync.rollouts_open(ns, hubsync.feed_advance(false));
    WHEN 'fail' THEN
        PERFORM hubsync.rollouts_fail(ns, due.stage, due.why, hubsync.feed_advance(false));
    WHEN 'finish' THEN
        PERFORM hubsync.rollouts_finish(ns, NULL);
    WHEN 'hold' THEN
        UPDATE hubsync.rollouts SET held = true, healthy_since = NULL WHERE namespace = ns;
    WHEN 'release' THEN
        -- Only now do the leaves try what was held, so each stage that has it needs their word afresh.
        UPDATE hubsync.rollouts SET held = false, deadline_from = now() WHERE namespace = ns;
        UPDATE hubsync.stages s SET opened_revision = (SELECT revision FROM hubsync.feed), opened_at = now()
        FROM hubsync.rollouts r WHERE r.namespace = ns AND s.namespace = ns AND s.position <= r.position;
    WHEN 'recover' THEN
        UPDATE hubsync.rollouts SET healthy_since = now() WHERE namespace = ns;
    WHEN 'falter' THEN
        UPDATE hubsync.rollouts SET deadline_from = now() - greatest(due.unhealthy_for, '0'), healthy_since = NULL WHERE namespace = ns;
    ELSE
        NULL;
    END CASE;
    RETURN due.step;
END $$;

-- After a gap in which nobody watched the gates. That time counts towards no soak, and against no deadline.
CREATE OR REPLACE FUNCTION hubsync.hub_rollouts_resume() RETURNS void
LANGUAGE sql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
    UPDATE hubsync.rollouts SET healthy_since = NULL, deadline_from = now() WHERE phase = 'progressing'
$$;
