SELECT pg_catalog.set_config('search_path', '', false);
CREATE FUNCTION public.count_deleted() RETURNS trigger
    LANGUAGE plpgsql
    AS $$ BEGIN INSERT INTO count_changes SELECT CASE WHEN d.finished_at IS NULL THEN 0 ELSE d.due_at / 60000 END, d.kind, CASE WHEN d.finished_at IS NULL THEN 'waiting' ELSE d.state END, -count(*) FROM changed AS d GROUP BY 1, 2, 3; RETURN NULL; END $$;
CREATE FUNCTION public.count_inserted() RETURNS trigger
    LANGUAGE plpgsql
    AS $$ BEGIN INSERT INTO count_changes SELECT CASE WHEN d.finished_at IS NULL THEN 0 ELSE d.due_at / 60000 END, d.kind, CASE WHEN d.finished_at IS NULL THEN 'waiting' ELSE d.state END, count(*) FROM changed AS d GROUP BY 1, 2, 3; RETURN NULL; END $$;
CREATE FUNCTION public.count_updated() RETURNS trigger
    LANGUAGE plpgsql
    AS $$ BEGIN INSERT INTO count_changes VALUES (CASE WHEN OLD.finished_at IS NULL THEN 0 ELSE OLD.due_at / 60000 END, OLD.kind, CASE WHEN OLD.finished_at IS NULL THEN 'waiting' ELSE OLD.state END, -1), (CASE WHEN NEW.finished_at IS NULL THEN 0 ELSE NEW.due_at / 60000 END, NEW.kind, CASE WHEN NEW.finished_at IS NULL THEN 'waiting' ELSE NEW.state END, 1); RETURN NULL; END $$;
CREATE FUNCTION public.refuse_frozen_change() RETURNS trigger
    LANGUAGE plpgsql
    AS $$ BEGIN RAISE integrity_constraint_violation USING MESSAGE = 'what is frozen or sent cannot be changed'; END $$;
CREATE FUNCTION public.require_superseded_record() RETURNS trigger
    LANGUAGE plpgsql
    AS $$ BEGIN IF 
    NOT EXISTS (SELECT 1 FROM superseded_events AS s WHERE s.delivery_pk = NEW.pk AND s.event_id = NEW.event_id)
 THEN RAISE integrity_constraint_violation USING MESSAGE = 'what is frozen or sent cannot be changed'; END IF; RETURN NEW; END $$;
CREATE FUNCTION public.write_event() RETURNS trigger
    LANGUAGE plpgsql
    AS $$ BEGIN 
    INSERT INTO events (
        holder_id, at, delivery_pk, delivery_id, kind, state, reason, due_at, finished_at, attempt_count,
        event_id, message_id)
    VALUES (
        NEW.holder_id, floor(date_part('epoch', statement_timestamp()) * 1000), NEW.pk, NEW.id, NEW.kind, NEW.state, NEW.reason, NEW.due_at, NEW.finished_at,
        NEW.attempt_count, NEW.event_id, NEW.message_id);
 RETURN NULL; END $$;
CREATE TABLE public.attempts (
    delivery_pk bigint NOT NULL,
    number integer NOT NULL,
    holder_id bigint NOT NULL,
    started_at bigint NOT NULL,
    finished_at bigint,
    result text,
    reason text,
    reached text
);
CREATE TABLE public.audit (
    pk bigint NOT NULL,
    holder_id bigint,
    at bigint NOT NULL,
    actor text NOT NULL,
    command text NOT NULL,
    delivery_id text COLLATE pg_catalog."C",
    confirmed boolean DEFAULT false NOT NULL,
    holder_name text,
    detail text
);
CREATE SEQUENCE public.audit_pk_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.audit_pk_seq OWNED BY public.audit.pk;
CREATE TABLE public.console_sessions (
    secret_hash bytea NOT NULL,
    token_id text NOT NULL,
    expires_at bigint NOT NULL
);
CREATE TABLE public.count_changes (
    minute bigint NOT NULL,
    kind text NOT NULL,
    state text NOT NULL,
    deliveries bigint NOT NULL
);
ALTER TABLE ONLY public.count_changes REPLICA IDENTITY FULL;
CREATE TABLE public.deliveries (
    pk bigint NOT NULL,
    holder_id bigint NOT NULL,
    id text NOT NULL COLLATE pg_catalog."C",
    kind text NOT NULL,
    duty text NOT NULL,
    state text NOT NULL,
    reason text,
    lane text NOT NULL COLLATE pg_catalog."C",
    due_at bigint NOT NULL,
    wake_at bigint NOT NULL,
    limits_from bigint NOT NULL,
    max_late bigint,
    finished_at bigint,
    entry_key text COLLATE pg_catalog."C",
    revision bigint NOT NULL,
    plan bytea,
    scope bytea,
    scope_due_at bigint,
    hold_token bigint,
    held_until bigint DEFAULT '0'::bigint NOT NULL,
    frozen_at bigint,
    event_id text,
    message_id text,
    digest text,
    body bytea,
    attempt_count integer DEFAULT 0 NOT NULL,
    attempt_open boolean DEFAULT false NOT NULL,
    may_have_landed boolean DEFAULT false NOT NULL,
    failures integer DEFAULT 0 NOT NULL,
    takeovers integer DEFAULT 0 NOT NULL,
    crashes integer DEFAULT 0 NOT NULL,
    alone boolean DEFAULT false NOT NULL,
    retire_at bigint,
    has_pin boolean DEFAULT false NOT NULL,
    uncounted boolean DEFAULT false NOT NULL,
    pruned integer DEFAULT 0 NOT NULL,
    superseded boolean DEFAULT false NOT NULL,
    doubt_waived boolean DEFAULT false NOT NULL,
    CONSTRAINT final_means_finished CHECK (((state = ANY (ARRAY['scheduled'::text, 'frozen'::text])) = (finished_at IS NULL))),
    CONSTRAINT frozen_has_bytes CHECK (((state <> 'frozen'::text) OR ((frozen_at IS NOT NULL) AND (body IS NOT NULL)))),
    CONSTRAINT unknown_is_not_failed CHECK (((NOT may_have_landed) OR (state = ANY (ARRAY['frozen'::text, 'sent'::text, 'unknown'::text]))))
);
ALTER TABLE ONLY public.deliveries ALTER COLUMN plan SET STORAGE EXTERNAL;
ALTER TABLE ONLY public.deliveries ALTER COLUMN scope SET STORAGE EXTERNAL;
ALTER TABLE ONLY public.deliveries ALTER COLUMN body SET STORAGE EXTERNAL;
CREATE SEQUENCE public.deliveries_pk_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.deliveries_pk_seq OWNED BY public.deliveries.pk;
CREATE TABLE public.delivery_counts (
    minute bigint NOT NULL,
    kind text NOT NULL,
    state text NOT NULL,
    deliveries bigint NOT NULL
);
CREATE TABLE public.directories (
    holder_id bigint NOT NULL,
    value bytea NOT NULL
);
CREATE TABLE public.draft_copies (
    pk bigint NOT NULL,
    holder_id bigint NOT NULL,
    key text NOT NULL COLLATE pg_catalog."C",
    kept_at bigint NOT NULL,
    expires_at bigint NOT NULL,
    value bytea NOT NULL
);
CREATE SEQUENCE public.draft_copies_pk_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.draft_copies_pk_seq OWNED BY public.draft_copies.pk;
CREATE TABLE public.duties (
    holder_id bigint NOT NULL,
    duty text NOT NULL,
    due_at bigint,
    again_at bigint,
    token bigint,
    leased_until bigint DEFAULT '0'::bigint NOT NULL,
    memo text DEFAULT '{}'::text NOT NULL,
    kept_by bigint
);
CREATE TABLE public.entries (
    holder_id bigint NOT NULL,
    key text NOT NULL COLLATE pg_catalog."C",
    revision bigint NOT NULL,
    status text NOT NULL,
    reason text,
    doubted boolean DEFAULT false NOT NULL,
    lane text COLLATE pg_catalog."C",
    snoozed_until bigint,
    deleted_at bigint
);
CREATE TABLE public.event_batches (
    last_number bigint NOT NULL,
    token bigint NOT NULL,
    at bigint NOT NULL,
    pruned boolean DEFAULT false NOT NULL
);
CREATE TABLE public.events (
    pk bigint NOT NULL,
    number bigint,
    holder_id bigint NOT NULL,
    at bigint NOT NULL,
    delivery_pk bigint NOT NULL,
    delivery_id text NOT NULL COLLATE pg_catalog."C",
    kind text NOT NULL,
    state text NOT NULL,
    reason text,
    due_at bigint NOT NULL,
    finished_at bigint NOT NULL,
    attempt_count integer NOT NULL,
    event_id text,
    message_id text
);
CREATE SEQUENCE public.events_pk_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.events_pk_seq OWNED BY public.events.pk;
CREATE TABLE public.fleet (
    id integer NOT NULL,
    master_key_id text,
    last_tick_at bigint,
    ticking_since bigint,
    paused_at bigint
);
CREATE TABLE public.heartbeats (
    id bigint NOT NULL,
    alive_until bigint NOT NULL
);
CREATE TABLE public.holders (
    id bigint NOT NULL,
    name text NOT NULL COLLATE pg_catalog."C",
    station_id bigint NOT NULL,
    principal_id text NOT NULL,
    control_realm_id text NOT NULL,
    version integer DEFAULT 0 NOT NULL,
    pause_reason text,
    added_at bigint NOT NULL,
    device_added_at bigint NOT NULL,
    master_key_id text NOT NULL,
    data_key bytea NOT NULL,
    bundle bytea NOT NULL,
    grant_expires_at bigint NOT NULL,
    refresh_at bigint NOT NULL,
    refresh_request bytea,
    channel_type text,
    channel bytea,
    feed_cursor text,
    feed_has_baseline boolean DEFAULT false NOT NULL,
    followed_at bigint,
    last_attempt_at bigint,
    last_success_at bigint,
    last_complete_at bigint,
    coverage text,
    coverage_reason text,
    entry_count integer DEFAULT 0 NOT NULL,
    unreadable_count integer DEFAULT 0 NOT NULL,
    member_device text,
    queue_asks bigint DEFAULT '0'::bigint NOT NULL
);
CREATE SEQUENCE public.holders_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.holders_id_seq OWNED BY public.holders.id;
CREATE TABLE public.key_packages (
    holder_id bigint NOT NULL,
    ref text NOT NULL COLLATE pg_catalog."C",
    state text NOT NULL,
    expires_at bigint NOT NULL,
    value bytea NOT NULL
);
CREATE TABLE public.mls_groups (
    holder_id bigint NOT NULL,
    label text NOT NULL COLLATE pg_catalog."C",
    version integer DEFAULT 0 NOT NULL,
    standing text NOT NULL,
    reason text,
    since bigint NOT NULL,
    due_at bigint,
    urgent boolean DEFAULT false NOT NULL,
    failures integer DEFAULT 0 NOT NULL,
    summary bytea NOT NULL,
    state bytea
);
CREATE TABLE public.occurrences (
    series_id text NOT NULL COLLATE pg_catalog."C",
    at bigint NOT NULL,
    holder_id bigint NOT NULL,
    entry_key text NOT NULL COLLATE pg_catalog."C",
    withdrawn boolean DEFAULT false NOT NULL
);
CREATE TABLE public.removals (
    pk bigint NOT NULL,
    at bigint NOT NULL,
    deliveries bigint NOT NULL
);
CREATE SEQUENCE public.removals_pk_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.removals_pk_seq OWNED BY public.removals.pk;
CREATE TABLE public.root_backups (
    holder_id bigint NOT NULL,
    label text NOT NULL COLLATE pg_catalog."C",
    made_at bigint NOT NULL,
    value bytea NOT NULL
);
CREATE TABLE public.sendlater_version (
    version_num character varying(32) NOT NULL
);
CREATE TABLE public.series (
    id text NOT NULL COLLATE pg_catalog."C",
    holder_id bigint NOT NULL,
    kind text NOT NULL,
    state text NOT NULL,
    reason text,
    rule text NOT NULL,
    zone text NOT NULL,
    start text NOT NULL,
    ends_at bigint,
    max_late bigint,
    template bytea,
    reached bigint NOT NULL,
    wake_at bigint,
    edition integer DEFAULT 0 NOT NULL,
    until bigint,
    leftover bigint,
    days_off text
);
CREATE TABLE public.stations (
    id bigint NOT NULL,
    url text NOT NULL,
    service_id text NOT NULL,
    trust_domain text NOT NULL,
    gate_url text NOT NULL,
    login_methods text NOT NULL,
    held_until bigint DEFAULT '0'::bigint NOT NULL,
    allowance text DEFAULT '{}'::text NOT NULL,
    clock_skew bigint DEFAULT '0'::bigint NOT NULL,
    paused_at bigint,
    down_since bigint,
    down_reason text
);
CREATE SEQUENCE public.stations_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.stations_id_seq OWNED BY public.stations.id;
CREATE TABLE public.subscriptions (
    id text NOT NULL COLLATE pg_catalog."C",
    holder_id bigint,
    created_at bigint NOT NULL,
    master_key_id text NOT NULL,
    data_key bytea NOT NULL,
    receiver bytea NOT NULL,
    tried_through bigint NOT NULL,
    owed_through bigint NOT NULL,
    refused text DEFAULT '[]'::text NOT NULL,
    refused_since bigint,
    missed integer DEFAULT 0 NOT NULL,
    due_at bigint DEFAULT '0'::bigint NOT NULL,
    token bigint,
    failures integer DEFAULT 0 NOT NULL,
    failing_since bigint,
    last_success_at bigint,
    reason text,
    disabled boolean DEFAULT false NOT NULL
);
CREATE TABLE public.superseded_events (
    delivery_pk bigint NOT NULL,
    last_attempt integer NOT NULL,
    event_id text NOT NULL,
    digest text NOT NULL,
    body bytea,
    reason text NOT NULL,
    closed_at bigint NOT NULL
);
CREATE TABLE public.sync_gaps (
    holder_id bigint NOT NULL,
    began_at bigint NOT NULL,
    ended_at bigint NOT NULL
);
CREATE TABLE public.tokens (
    id text NOT NULL,
    secret_hash bytea NOT NULL,
    holder_id bigint,
    read_only boolean DEFAULT false NOT NULL,
    label text,
    created_at bigint NOT NULL,
    expires_at bigint,
    revoked_at bigint
);
CREATE TABLE public.waits (
    delivery_pk bigint NOT NULL,
    reason text NOT NULL,
    first_at bigint NOT NULL,
    last_at bigint NOT NULL,
    times integer NOT NULL
);
CREATE TABLE public.welcomes (
    holder_id bigint NOT NULL,
    label text NOT NULL COLLATE pg_catalog."C",
    received_at bigint NOT NULL,
    due_at bigint,
    value bytea NOT NULL
);
ALTER TABLE ONLY public.audit ALTER COLUMN pk SET DEFAULT nextval('public.audit_pk_seq'::regclass);
ALTER TABLE ONLY public.deliveries ALTER COLUMN pk SET DEFAULT nextval('public.deliveries_pk_seq'::regclass);
ALTER TABLE ONLY public.draft_copies ALTER COLUMN pk SET DEFAULT nextval('public.draft_copies_pk_seq'::regclass);
ALTER TABLE ONLY public.events ALTER COLUMN pk SET DEFAULT nextval('public.events_pk_seq'::regclass);
ALTER TABLE ONLY public.holders ALTER COLUMN id SET DEFAULT nextval('public.holders_id_seq'::regclass);
ALTER TABLE ONLY public.removals ALTER COLUMN pk SET DEFAULT nextval('public.removals_pk_seq'::regclass);
ALTER TABLE ONLY public.stations ALTER COLUMN id SET DEFAULT nextval('public.stations_id_seq'::regclass);
INSERT INTO public.attempts VALUES (13, 1, 1, 1798773893317, 1798773893405, 'committed', NULL, NULL);
INSERT INTO public.attempts VALUES (12, 1, 1, 1798773893498, 1798773893562, 'committed', NULL, NULL);
INSERT INTO public.attempts VALUES (7, 1, 1, 1798773893695, 1798773893779, 'committed', NULL, NULL);
INSERT INTO public.attempts VALUES (10, 1, 1, 1798773893695, 1798773893824, 'unknown', 'connection_lost', NULL);
INSERT INTO public.attempts VALUES (9, 1, 1, 1798773893695, 1798773893824, 'rejected', 'policy_denied', NULL);
INSERT INTO public.attempts VALUES (8, 1, 1, 1798773893695, 1798773893824, 'retryable', 'temporarily_unavailable', NULL);
INSERT INTO public.attempts VALUES (14, 1, 1, 1798773894180, 1798773894227, 'committed', NULL, NULL);
INSERT INTO public.attempts VALUES (10, 2, 1, 1798773894095, 1798773894274, 'rejected', 'policy_denied', NULL);
INSERT INTO public.attempts VALUES (15, 1, 1, 1798773894345, 1798773894369, 'committed', NULL, NULL);
INSERT INTO public.audit VALUES (1, 1, 1798773888131, 'root@vm', 'channel set', NULL, true, NULL, 'webhook');
INSERT INTO public.audit VALUES (2, 1, 1798773888406, 'root@vm', 'send', 'ak:scheduled_send:01a2cf47-55a2-7102-abdf-99112d826eea', true, NULL, NULL);
INSERT INTO public.audit VALUES (3, 1, 1798773889116, 'root@vm', 'send', 'ak:scheduled_send:01a2cf47-5869-71f5-bb85-c1a6be2f1e61', true, NULL, NULL);
INSERT INTO public.audit VALUES (4, 1, 1798773889618, 'root@vm', 'cancel', 'ak:scheduled_send:01a2cf47-5869-71f5-bb85-c1a6be2f1e61', true, NULL, NULL);
INSERT INTO public.audit VALUES (5, 1, 1798773890242, 'root@vm', 'remind', 'reminder:131ec340cd622e515364097a', true, NULL, NULL);
INSERT INTO public.audit VALUES (6, 1, 1798773890589, 'root@vm', 'snooze', NULL, true, NULL, NULL);
INSERT INTO public.audit VALUES (7, 1, 1798773890911, 'root@vm', 'send --repeat', 'series:01a2cf47-6087-7113-ae04-d7e39526ec18', true, NULL, NULL);
INSERT INTO public.audit VALUES (8, 1, 1798773891742, 'root@vm', 'send', 'ak:scheduled_send:01a2cf47-62a5-7486-9a11-2923d05d0d60', true, NULL, NULL);
INSERT INTO public.audit VALUES (9, 1, 1798773892051, 'root@vm', 'send --pin', 'pin:add:f0b5146afbd796ecf376bbbd', true, NULL, NULL);
INSERT INTO public.audit VALUES (10, 1, 1798773892307, 'root@vm', 'draft set', NULL, true, NULL, NULL);
INSERT INTO public.audit VALUES (11, 1, 1798773892491, 'root@vm', 'draft set', NULL, true, NULL, NULL);
INSERT INTO public.audit VALUES (12, 2, 1798773895009, 'root@vm', 'holder pause', NULL, true, NULL, NULL);
INSERT INTO public.count_changes VALUES (0, 'send', 'waiting', -1);
INSERT INTO public.count_changes VALUES (29976684, 'send', 'expired', 1);
INSERT INTO public.count_changes VALUES (0, 'send', 'waiting', -1);
INSERT INTO public.count_changes VALUES (29979564, 'send', 'sent', 1);
INSERT INTO public.count_changes VALUES (0, 'send', 'waiting', -1);
INSERT INTO public.count_changes VALUES (29979564, 'send', 'failed', 1);
INSERT INTO public.count_changes VALUES (0, 'notice', 'waiting', 1);
INSERT INTO public.count_changes VALUES (0, 'notice', 'waiting', -1);
INSERT INTO public.count_changes VALUES (29979564, 'notice', 'sent', 1);
INSERT INTO public.count_changes VALUES (0, 'send', 'waiting', -1);
INSERT INTO public.count_changes VALUES (29979564, 'send', 'unknown', 1);
INSERT INTO public.count_changes VALUES (0, 'notice', 'waiting', 1);
INSERT INTO public.count_changes VALUES (0, 'notice', 'waiting', -1);
INSERT INTO public.count_changes VALUES (29979564, 'notice', 'sent', 1);
INSERT INTO public.count_changes VALUES (0, 'notice', 'waiting', 1);
INSERT INTO public.deliveries VALUES (3, 1, 'reminder:131ec340cd622e515364097a', 'reminder', 'wake', 'scheduled', NULL, '5fa09100ff8192a0', 32472176400000, 32472176400000, 32472176400000, NULL, NULL, 'ak.reminders.v1:01a2cf47-5ccf-7c0b-afdb-fbeccf303d4b', 1, '\x01bc94c7cce5c144c6a3fbff372b0955996d3dba888ae1705b47a8647b8e15c925ed4ad94e52dda72b422f9ce45569207d23994c89933a5be0d0d973c85b1472ee33a98513dcbea640fde7c2ddcfb91f71593f8debb6a4ea934871e36d87d3664ab82fb2e3707c12bb4b675828df8ff1102969729ccaea44d4865319482ce01f2ea4ba0fc76a5ce0d4a0019dcc51b467120e187735b1ee1fcbe109738b73dcd8a98dcd72b0bc94de3a9052810df1691804dfb9ea0b3d70100a22d7d05da9cf1b92db6687', NULL, NULL, NULL, 0, NULL, NULL, NULL, NULL, NULL, 0, false, false, 0, 0, 0, false, NULL, false, false, 0, false, false);
INSERT INTO public.deliveries VALUES (6, 1, 'pin:add:f0b5146afbd796ecf376bbbd', 'pin', 'pin', 'scheduled', NULL, 'c84f9acb7befa431', 32472176400000, 32472176400000, 32472176400000, 3153600000000, NULL, NULL, 0, '\x01c7a7a82bd76335af346080e45cf8b7fb5016e8ce043264941dd87725a6af3585eb4a8c175ed89381a6546eedab4fc1ef3672495055a025294f37939dab78b09adf1671b283da9275509f2f49bd3584333cdad520d52ab3a22d6de38092aa91d5c872ef0c3634cbe0c6ea302d55a57ad73d188916db2ed627f2ee5cedb80f5505065e76204a9e4da174d4ed4e3d5bb8a0fb92076dc2a51b9abce045374b1160e56dcde7e49925ef2605f8842b4cf5d37139a5dff9', NULL, NULL, NULL, 0, NULL, NULL, NULL, NULL, NULL, 0, false, false, 0, 0, 0, false, NULL, false, false, 0, false, false);
INSERT INTO public.deliveries VALUES (11, 1, 'ak:scheduled_send:01a2cf47-54df-7c2b-9a7e-ea4741e87532', 'send', 'send', 'expired', 'too_late', '45ad5e60b8752026', 1798601082961, 1798601082961, 1798601082961, NULL, 1798773893675, 'ak.scheduled_send.v1:ak:scheduled_send:01a2cf47-54df-7c2b-9a7e-ea4741e87532', 1, '\x01bc921b72f20b93e6fcff36fa9f6d564b44add10b5862f7ebcf82ffcf30b531785c4174b42a4bc43ad77016febccca43623858f9ff59b776ed99e4e710f8be3954a3a59095e5936c76f398298304d8aed09eb0b27910c26eaaa24680f219d95fb206c87c8e75f9841f928a73512e6e9fbb04cbc355fe7609a67273aa2f0d4ff3433ea822c870c48551a8c2e0e6f1574da2f92fe51653a96746d0cbc4bc8c0b7ebcf8e4499fcfc0a5007b1386845990a354f1cc131c2d690722300315cddfad40a1940bd92bbf79ad618f6b33f16959681ea52d32a56d0c10f4ca1a1669cdbf365d03fa86e8a6da41c53a25cffe1994ffe63683447339238e45ae3e8c711e050ca7932eddd21c17ce0e42cd60eabf6752126f378373f00f7691fab980819562fae6463b7555b9f0e9f1ddeaca7e1f245171dd47fe96984485642b8ec6b9f82cac432656867974843cdd2c47cadb9b5043d34036a1c2a146cc3c39d25ce7c34becafef8a61049e7f77ee356193621e84a94352c39fead3294c8b8240629404498ecd451b4ea612286bd02373f8cca6fc261ca811672bb7c94e7fcf0', NULL, NULL, NULL, 0, NULL, NULL, NULL, NULL, NULL, 0, false, false, 0, 0, 0, false, NULL, false, false, 0, false, false);
INSERT INTO public.deliveries VALUES (2, 1, 'ak:scheduled_send:01a2cf47-5869-71f5-bb85-c1a6be2f1e61', 'send', 'send', 'cancelled', 'cancelled_by_command', '4d8a44c2ce52a094', 32472176400000, 32472176400000, 32472176400000, NULL, 1798773889684, 'ak.scheduled_send.v1:ak:scheduled_send:01a2cf47-5869-71f5-bb85-c1a6be2f1e61', 1, '\x0140b85bbf4f45fa9318e300b2249b132760ee18e2ca7a1877b5ae71bedeac7c75923e98b3b52c9fd9f8234b36e75ebbc3c9604046d7ce6df6066b71e5f97f3481d8de984928c0c8b87b016001c017f025e787defdbaf81eeedb21ddfee22203112da40573ddf522cba82d9581435c46771f86fc591cfc0c2a2027ea98956901b02abeb70a4c857fa6ff985a2bdb423a3e76ddf9a0b85bc13ada8c5bf8c2986461dbe6bceab641b812b193c091cc4e6d0219d8c0875ae08bfaeddaa8afffc51782125ee71ebe67869720f272fb92203dc95d4394e210dde1719642bf0d6abc975d963518a014de8f82e6bae4bce3b0b1d7bfa679d52de6dbb3e2b2aff1e17b7ce9a0a2703c17be206489c246097532c7189831a6fa682156123675efd521c7c8eaa105cbf5bafc09995af7b13b7713b57992dd1a777ed6295f1cd3168bf9414b7e719cdd4200baa3e6d5b78ed13afbf330b56cf36c6de75f998a22ea7527ccc88dc7c191f059edeb3f4878953a85541b24e81dddc6f2d4709d52a388eeb32c28401eb4e512381cae7db1faaca7686fe797e95a57', '\x01c9917c60abbc1e9808f850b367ffb5754d0a67ba270ff33c3446aca3a77ec4004dc29d80acdbffcb63dab81ed74196c52f7c4e862c36a4d7ebf9914413650fc74b1765a8feb3ed70b20541bf74ccba3437fcb048ce5b7c13d32543164202efcb1184a1ca736ffa098d5752ca1232a3dae87198f6bf339297f9ebe106211236d421ccf976c1a34502fc141a8b236e7a1d2bbd25b1af9235fe465fc1', NULL, NULL, 0, NULL, NULL, NULL, NULL, NULL, 0, false, false, 0, 0, 0, false, NULL, false, false, 0, false, false);
INSERT INTO public.deliveries VALUES (1, 1, 'ak:scheduled_send:01a2cf47-55a2-7102-abdf-99112d826eea', 'send', 'send', 'scheduled', NULL, '4d8a44c2ce52a094', 32472176400000, 32472176400000, 32472176400000, NULL, NULL, 'ak.scheduled_send.v1:ak:scheduled_send:01a2cf47-55a2-7102-abdf-99112d826eea', 1, '\x01680066420891452952ae406b2dcb4e95d05ee5f9929152e9bda486190481e992c618ddb7e02c046e4f0b1def35f9a323c594ee846870fcd17329ba247d1236c5f6dd434034db0227c7e3d7a305933ca8c93dbf706e6bc953e82c06fe3a236dee3321fbd64d52cf9520d45c666f4b65fe704b42ec0917193005c6601b99a1b2c32e41de67329863dd77665e44aa20d5d938f2482df66dded68d25d22668588a3416f41a05cc4b1599f71144e0f306f55e409586394429a7cf779c66afd7a959af0265032d91271ac091f8e2497675d510438a92436cedbec27d3defe0dcdeb9de8afa79d4a06d134fd3964c48abf7993dc5376846c530e13666db1453ed430924b23534b50bb197c8f9fa7f4efa248ef52e4f3aeaacf110a081db63b8ba9d06c5e69141bd2452ea87b33316c8774a3b6b057a517fb2176dafa42491e2e06da35430040617ec56fd6aca61b157be2e7c4011f369c0d15e743d6cac083dabcd70ef0ee64d97718aec82c57a2c59c4a83a475753aadd1c620e8c9cddf9a17c0917e8681631da92a569a28f724c560fee8ba6195f1f', '\x011e8f4cf6c34bbd1ad3a9f6090a8c2d2e0f7c66b9d79cd089f70d234d8c90bdbaee47e0deed8f3504f4602fb2db5a92cf41cb9913b696c2a181576b9d3af45326e9106cbdeff60b0e7f1c87ae6e4d4829bb93f5dc44daa5f395bd4036c6c2405e496b5f10398a04ed9b71662b2e65b4be4da5f3beb7ee20ac29715ebf5e417eebaed2850b9694fa17bb2d1f60feea8f086ac5ebc22e9e1e39e55136', 32472175800000, NULL, 0, NULL, NULL, NULL, NULL, NULL, 0, false, false, 0, 0, 0, false, NULL, false, false, 0, false, false);
INSERT INTO public.deliveries VALUES (4, 1, 'ak:scheduled_send:01a2cf47-5f6a-74ae-ae71-f92530af9986', 'send', 'send', 'scheduled', NULL, '4d8a44c2ce52a094', 32472176400000, 32472176400000, 32472176400000, NULL, NULL, 'ak.scheduled_send.v1:ak:scheduled_send:01a2cf47-5f6a-74ae-ae71-f92530af9986', 1, '\x017f20f8b7d0b8eb4ebfb989cbcbd5117650bd5a1ae43ec9a994daa79fe0ac628a06fa4e7907d1be08793106328349689db7730878cced8405db7447fa678752716d86722fa24e4369fbaea11840e4a4d032b23b686dda8560e5e06b36244ee1e8b21fc36418fe482ffa69dcf65aa295574c5371d35d6cb35385a9da7537e091303ac4bb5d9fdc632d74d6a1f69fb6a4116841d86b629bfdf5100a9968d994a5cf0c09a78abdf559e872c5feabe28b4c8754f1c9a362da0018090d061618b78dc461e9e7a8a725546b0cf868463061e37cfcf1d139dbd4865b002a83ac782f845333b6d850bb567817d6040bd30a7d2dd4128033f0b20ac4e82768f9f493ecf61e7bbe54341ceeda8e781cbf0b2f616363f2e718c0ffe8656d6a339f714383829e13a8737dafd9804113f35bd6d7c6189ea28d252098698e6975af32cc6d5e266c71946304a46bf3b557cc4ee80a45cf5a386ac341102d79a14ad175c146ef93df7dd6cc7df5528ea8eb65a3aa5f0765a1217eb5833bcce75c6502be7521e6d3d3ce63578c25f8a028a51752bcab287217', '\x018d2449dc023b065ac4b96c93c0a61c83aa881001b25fde2fb963aa61f9a4fb4b5ffcd52ccd20d57b75065da4b960a586f4f8de318d062e846f77dfd6050d38f9d0352f7736590900e0debbdc2eab2f9f1914a38e3e3fee000401cce294ba2b49a0328b5cdb8de4dbd484bd827ab1ff9b68b872a70403d824943bda16e8ea20c722ad354553a7de7e76637c7b9e2f3ebd9978863e8c553b0bd3934c', 32472175800000, NULL, 0, NULL, NULL, NULL, NULL, NULL, 0, false, false, 0, 0, 0, false, NULL, false, false, 0, false, false);
INSERT INTO public.deliveries VALUES (5, 1, 'ak:scheduled_send:01a2cf47-62a5-7486-9a11-2923d05d0d60', 'send', 'send', 'scheduled', NULL, '4d8a44c2ce52a094', 32472176400000, 32472176400000, 32472176400000, NULL, NULL, 'ak.scheduled_send.v1:ak:scheduled_send:01a2cf47-62a5-7486-9a11-2923d05d0d60', 1, '\x012ec2cd66099aa7c2567ed8f1881094c97db3cc6a6353b6624d1656085d8d8b4c108c1c1516cb2c914d33b3973a26606ffaa7a9a6a49c9e5d3b95aefe66fcc0b93815610348b3933a4779c02a885be6ba3f0e51f41eee9b8d8458d2dbbb8dc4077684a7141c800ac6cd07ee3ca3cd4ba93e691b80b11471bcb3e30c6ec85003b50d887e875e0c7e47fbbed50106a6dd94097abcd147073978d81bff60565d9ff213e79566c429a5d9aef97dfa4eee82bef524edc38d90252ac59a127bceb010ce41d3316f84c21c8fd0146b19de02c47cfbb2ed458c622bcb1cd5df7843408208e3cb0e2705fabf3633d91e5e2e28287fcb7c5635745f06599c804263963ab8935648de5eb9170d83d28344cb9312e5a7abc4153215de3bfbd1372add42034c3b73c4d975ae06d3d6cef1573bc7c1119fba0e6b01e01b93a585d534f3bb3864a5c4e8e99b59208eaae95b7a5c012d04eae3323ed9be97dc1123648654af1c76008893e24520a434350ad85773f77dd4a2e2e68cb13af3d52492d790b397863453e8ebeffa3c1bd61d85aa811992448bf1', '\x016d22b38ea36f9a74f2b4ff8c5208137159a3104ba075138bf0f76ca07e8cdc2ecad45e0512dd713e71fdd1ee2f1a869d4044bc6090935f1bbef2084c815a2fd0668e0c5d30ef34066e9841feebdf32cb4c4b66438165b6d14a3483c51e22cad44e584299b87de7e191c08df23c6be309bcafbb3ed203feaaf69c7753b0db84c076b0f29c519ec1ef3a2fb266fd989c97f8df2f2acf6f87826bc08d', 32472175800000, NULL, 0, NULL, NULL, NULL, NULL, NULL, 0, false, false, 0, 0, 0, false, NULL, true, false, 0, false, false);
INSERT INTO public.deliveries VALUES (13, 1, 'notice:e19f42abb33ae36d', 'notice', 'wake', 'sent', NULL, 'e19f42abb33ae36d', 1798773893055, 1798773893055, 1798773893309, NULL, 1798773893413, NULL, 0, '\x01d5949e7f205970325d1147adfb3f2332d05058ddf0eea41f5ade90c6652968f3ea9207a1bd888db24ed029827f11f81707e35015d076c6099fb4ad251005a3e17dc8ac2f0054b36de27679dd795afb8e64e8cc110b8281dec9096affaec47894055ebf4e9fc9d6c2679c0ae38fc3725a1a979834f85a50bacac4eac9db90918343132a3c90cc2076', NULL, NULL, NULL, 0, 1798773893309, NULL, NULL, 'sha256:3678c92e8cc9dc2d2310580522683ceddb5672638fbdb6b8a59d73d395f85e52', '\x0198ce15cdffaa445e0694acc64c39c674d8ca36b025e5c2999b3ba39080314343a3d55a9549c31817f2b325360d7795175031208a082e7032c4eb935331840d62c6ff6e30821b204f7027eddaf104cea73c102a69d997d2ad78074873cf9834125fd93f8d7016e106e61b5f898f87e94f96633c93370b1ac8727c9da8c90c16d70ea71fbd886c7e02d2bb149276bcb4f14f7aa54a57ddb8a913c0c6355919455d7828a1e291113a0e720b4a0265c4c1e0782ad9d5defcc5667627bce767685430b63b222d906aba6a26481b182101a943f15cf6ffe907e05fe7597e8612b00870413f76b069cb958d813d9bee23369c8e629b2d0115db4ed00f8054f917b2d9c46ac8138de7', 1, false, false, 0, 0, 0, false, NULL, false, false, 0, false, false);
INSERT INTO public.deliveries VALUES (12, 1, 'reminder:8da54184bf0cbbf78b70b369', 'reminder', 'wake', 'sent', NULL, '9793d1cca8c67cf0', 1798773882961, 1798773882961, 1798773893494, NULL, 1798773893566, 'ak.reminders.v1:01a2cf47-54e1-79fb-95ca-01f116c7b4d9', 1, '\x01814d98f4d991bfc81aefe407e3e6ce898e4976fad06f62265c2943f4bc938c0dca0844b418621063749352916d649cf93fe7737b01a26229a4c67b6eb81a8eb703a6f8a6894ef482b7340e1cf484609426433a5cb810ae25f40d78e419808abbeced21193c647da8939446c70e75674642f58f9ced4e1fed6588f3e25d02cf80714d1ad99837cabd939c4729a38c7bdbc3699aed46e35f8c45cd7800049ebffa2e83d80a0c2f5f7dd4bab2ac09ba5d37acca73aa5aedf68d8e91473921b38c08b953cb137b45d474ebdfc26edefb1e6b55e17945', NULL, NULL, NULL, 0, 1798773893494, NULL, NULL, 'sha256:12087c092807632a4e0f3a723e8ec328297eda05892342fe018fbb5f95b70b08', '\x01cdf0d9dcaed4571cf1190d80ad5608ea82b8d85b35fabd64a8c38a00fdf90c207cdb65e5b83738271a39155f63418a49809f17a1dcc93a153210339f428cd1374a75cf894caa4911c60c8161c37f943ab8a32f2ba0bb5daf2f610fb1086f6a7c0718d1a4be75b5ced160dbeb33fc9b0347620cb79068b4ba51f4afa3ef522fbae2e7c275293969b483c3900736f7855b0d796a53aacf77066882d7307f3258ab77c94d51ce9921998c1bcd01d6af0d721fba19bfc6e7a128b0219d7e37d66c4b95b6ab01dfe8118d26', 1, false, false, 0, 0, 0, false, NULL, false, false, 0, false, false);
INSERT INTO public.deliveries VALUES (9, 1, 'ak:scheduled_send:01a2cf47-54cb-70dc-8284-734eff6b53e5', 'send', 'send', 'failed', 'policy_denied', 'b44b6c5e1f45159f', 1798773882961, 1798773882961, 1798773893688, NULL, 1798773893842, 'ak.scheduled_send.v1:ak:scheduled_send:01a2cf47-54cb-70dc-8284-734eff6b53e5', 1, '\x017c65e638bfb7dd6465fc0634facbee9d4cf20ed8f11c489218d7ea02ffc38c17112b7c9531a6605ef7678eea20221f12caaf7368610c4cfa45120ba3c77735645a6870eb8632498397674ae137b4c78001f2bf5bf3343b69dcbb6265fe3471d08b205569ea5392cdae6d0b0a43b24e688b04658480bec30cbf0e0ad727c5c84b423688505f1afe6bd72511fd071408d65a079e7c779c1a99742371539e7dd4128cce7d9b43c667f8db7569515311420bc153c24b1a0fff0d18d66b0860e2cbb491b6dcebdc731a28eff6cdede88b7955e34b0cf057e73a34f36c67a135cc3bb2be60ae64375fb271e462599387eab0718ed92fcccbdb3b5bf021585adf269644df8f49e4ead4301b06f4c042a62b02a9128067f1d0a517069f1f351a3c7af13a9d3a02183c596dbf5ba94239a36d65366297d823e70fe1a09d504ccb0acb456d39da17dbd308e6533549e3760a2811b6534bf091d5262e0ec553f0a8fe7d69cec5b6497615bdf7016a9cde297e06223a31fe265cbad26d126cdf60661e3251ddeb35c0c37e5159fa3085427a7e6949e40b370c77ef2042086b', NULL, NULL, NULL, 0, 1798773893688, 'ak:event:AcuWcBGbe1VW1RXDVDCzi24Y3UOPHayUiWu2QdJGmN_F', 'ak:message:AcuWcBGbe1VW1RXDVDCzi24Y3UOPHayUiWu2QdJGmN_F', 'sha256:60f3368cbed8c7e263f629be69ff517a372e94921abfbc5f3505bead7c37fdb1', '\x01b9a5f50ddc20fa6eae7ae25cc72c9c1ca485903d4e09b336c5285997662f3c3c55c0f43c9331964b7a8ff5b49c1db930c77f90d66b2eadaa652dd6eaf593a23a04814e99e41932b0d81eabe79e9ae1a220b6b2d241c73ecc4b63e88f94f42b2ec13864805a472795e864494f7128eeae4a583df336d54af4d4d9e74e85792574e5ce884b56d7011412d8299b0be04562b4f644d36014df68c641e6e51b74786cef83d37900a7bca24b41379d3ac951fda5d3ac3a6c460b5acb65bc9a1cd53340960789dabf6640810f116663208cac0d7da8c74cbaff49683b8810c5c782a4251defee31b160ec3c9b4e2a9ae5212b97bb974c29859a2fe69ef89a685fb43b63c44943f69e2801162d0cae0a0b09d4729fbbe97a1e5e99be361801c8404884d342c384e70d5587e9221603105198746e08ad65fd81df6d17de5823a222f8b1cb08bcae89db5c3b939439a654522869d77d84b122dcb18cf4bc3272ea23e353a59cee9f90109cebaf627818fb167c1486ea1662661cf94f8defc03a46bf256ad69da9711ea189e0d17fd78ad892e8bd989ae17d4a293982c9093abeebf5a603d6e6b4e072abe9ab1fe131e9bf500c8b0327191e7f15dfc53650b94da31c13c0da4151b9d2768a3ad8034f4f2c99522d122b1429bef11df18e458cc3abffe2066645c8ba42297c0c3598872ace5f9d94638084545f434909b3fea7d422956abfd05e28f9744405ff484d288bc6d08ab8481fe977354766945598e6bdcb1521360eee215059fef44df9696b9dec20aa91f525a3cda76b3343e00a2f0e737a7d20aa957eb85f027bc047abf0d437d0f4609552aa475985c1825bd1d4317d65b86d2616d4829dc1364b41212e54e1f16cc9ed83bd074548c77e16daa9a69579b51f8b7c599b5ea7ac434dde3f503188bfe1388adf0d8d6d774d6308bfe669c952f9287b69dbd727097245c624354cd177d52965555f61e3a57334f0ec2403215337d1409f34ddd1d4ac468861716357e9b4d1d380ec77697fbd227469dde0b15426d2dcdf5307cadfcfe642b8b5acb6574f8c9b7c1d2d6b76580f48812b8b3a30aaa27fe0b940d01cb17bee427c5b8750c491ca8e6e374e69505764aff0c2fd40d10517ea49e63b30be6661908d654c9280bbd0605bd50d7aab7067061595278fdab3a58d22d8c4031378816c3b1120735ba9a021419ce82a2c14e138d155bc9d918a6f06f584f6312174a5ab1c45e858d9da680d0491a7642ba0bb958a6d27238e2846b506a7bf418105f2acec33c4d89cd4624a7add6c53bbdda7c6428f12b9696e4a8522ea31707896c1a40f8ae7acb0caad492d9c3d33dd9b3fa9ea64c9da04d2a01a3d18268a2e74a718e9143efe92b8dccf1f20a2764b871d9656672c9dd718e480dfb9ab213f2ee9acfb9bd89f0915cf0cefd61add8c4c80b6e3f341dcb5d69c3753b92b0c003fecdeddb610ba70910bd212be8949f2c2e36dcf30319df8fa37c3314142fac3a32cf191f71dc18f8cc596ddfa4ca9961b5dc79bea3db70d57bc314fdf8c22fe614e8ff13678842f483b4d8f5421f53c3ff314d5255e31', 1, false, false, 0, 0, 0, false, NULL, false, false, 0, false, false);
INSERT INTO public.deliveries VALUES (8, 1, 'ak:scheduled_send:01a2cf47-54c9-7d6a-9939-d73681822614', 'send', 'send', 'frozen', 'temporarily_unavailable', 'b6813a15bf8eb18d', 1798773882961, 1798777493761, 1798773893688, NULL, NULL, 'ak.scheduled_send.v1:ak:scheduled_send:01a2cf47-54c9-7d6a-9939-d73681822614', 1, '\x01dfc9e01baa962945947cd9ce6d5a1ca323db451d70361508f341f781919e2568c55d57fb9600f2d38525aef4587f292a1b73da9db3fa9e9828693747f97f191c285876932faed3f208be8bb8070921a73b48785036bbd32ce972e6ea7828c3a35b4493aba50a933daed3e9cdace77ec1d5d1009cdd66589c464e34e24a1ea981a1702fe8df760fb7e59ba214807d859fe3f2ea67947ddeb3c6294db10132f000d9b0b6f7d64357bdf424b931418ea72dd2818c43bdfdce41be0105ad8a2dbb8528c87e629862910cd443ef2337eb71436279a67ed400e5701c1275f96fb20482aaa186beebeda3673d02b8345fceb4dfe0d8c069c9e99eb7f3e2ca387826ea9a8b62a9c83bc77a174072425370454ede7e86fe161f3a21741c7d2f231a380cdb85cd139a229a13d6f36389dfd047053a29e67696fd360dc00d27063cb6c908d793749d1bfc18ec22543f18e24c0be74bcf44e0c4efa0094776b0dde6d50c468bdfef5d2ff49c1062c0e20ed70e71879eb5398762a56bdb352645b045b9b64e9d2296c4fc591cf97a00040e1d2643a57241ed48088e4fba449a', NULL, NULL, NULL, 0, 1798773893688, 'ak:event:Aa4JIJYE0iW78zmlX_hI6ojQ3N1IA7WTGZ1bhamb1MHS', 'ak:message:Aa4JIJYE0iW78zmlX_hI6ojQ3N1IA7WTGZ1bhamb1MHS', 'sha256:5d66e16fda0ad935752d0aebc9d55d33a1bfe3a4df4017500fa52eddc05550e8', '\x0145e748ccf111ff194fff00fee096617862d24db12708075c4e8f139c2d2e0ba387e1b9f1d0cfb99182a97b41a6c5eb88f9a489a55b0acf4745bb8c4979b29cb7cdb41d62b7733f93fdc2214ff0b445cd084400a56f7b7a4dd85b7cac2c386c3caf2a3c07702d51a3562152c042db84250cbaad4d3c1efa5cbc077ef8305d7ade8782e87271fd72ceaa7fe29a411c829e184d10ff00091f0edbf47a25f16841525aaa57e4d9afd1b70a2dd121071d538b7a0a88bc5350cdcf751d66830dd69569572f8c75b791dff79e0d84876f48b9b3ebfe9d8a8c735226c4df693a21307cc5dc828f7061e762941734912190a0152012d11bcd0eb8a2627ee4e5da9a6a4ad03afdeeb24a7a77afc09628e102b764463509088015d59bb3aed75eccf763765d2fe154e33633444cb054a65cd5aa6113e8289706027d50fa353770fb7f00b279cf252ce0ca8ee6c7d581022b35d37b7cea887d00bfb22804d76b73c66ee0c8417fee36d97921f872dc01fd1bbd8169785ac3fff6a23196a67675a4e3e0c20d435455dc8876f49545ee703aaf0c9238b8c34c8170b74e4c4ca64455f7560df5edbbf25797039f01175cb57d9870f4906717d02f31f9c8f5305948508731ee1fc5e7c50700f0a6b1d88058ab17f8803153e11f01f85149828c62795fca752439541d1c1cfc676a43d4d1e2ff9b12c50ab39c2a73fc86cb26fd15ba093284e4bd3504f9617189920ce6e2ec61b0866a36568cd8a39077cd1e198c73714bd9bacda1ecbc8b9823011b7eb8f48651b0880e26f1767733ddc9a6b74f5eec8f0246c8816ec78b3932ae0389dd5324590812e23b4ac34534368dba538215d2f7396961a16e8953e46b929aae9a8680c23da543c72b6cd2110cad0dacb7019f69452af29548725dc0a94347c5e9c5998913ab3bf61843181b06badd2750a1da94d28fa60345b9635d90cf670904990ee69f6c82ba25d783931a08b647372f6e8c11de0abe237edc7ab66abbc620320f179640ea59701eb2faa76757a38b5a822d0029be590f199b5fc1ccba360411ed86ddfc6f6db409c9069fbab8230e6cf89f5febd3839c5dc2f7885155030276ab033dc92b1f4b592b2e5f7134447e7f1f5c2304b201473ae0067d0722810b9b19e2955c9eb4e18378bf922b5e6f9c216c16a06a33608544514e2ae86b00328d0239281aa60d8c2a5a744c3569f647b7e2e08e39d8fe31054b9cb64283180ce4c508afc459d0877221db77247625cb472ba56f92671b3bc443f14e19d36673853641881c091b8ba5f575adec38a3558e7db984d3d800ccc1949af2700c99dee1ec0bdb6640ae7b901d458c14b900a676798ff45cd01ab1e0051500727cd7a8d98c94b328a21a30dac5adf747ab52fad08542f4995d1e38b3022917f59e70d0588e662f90f8462a567bfa94e6ba721fe184524b4f678cc852e60f53d763aa8581e50a20e09ffd4dfea672d99c894797d7b0935bcfad7cbd331441d163cf0fa727f2b849744c9878e7a42f7f2699f611c3dc60d03a45389cf3c0f6b7aae43de289c21ed7844215c7cea095549dce13cc5517b19890', 1, false, false, 1, 0, 0, false, NULL, false, false, 0, false, false);
INSERT INTO public.deliveries VALUES (7, 1, 'ak:scheduled_send:01a2cf47-54bb-7924-bb62-3e50c8740539', 'send', 'send', 'sent', NULL, '6d3501d27df92972', 1798773882961, 1798773882961, 1798773893688, NULL, 1798773893787, 'ak.scheduled_send.v1:ak:scheduled_send:01a2cf47-54bb-7924-bb62-3e50c8740539', 1, '\x0103d4c746f1a116cd5bc3afd3b7d3d865c3b0f6bfce7ecacc0b83fb3884fc1cd597c46b3ada10352c1ad9f580e5bd5a7e3abd42254bd1343458dc9af746ff32dd921883e0fc1edc773fd976c55e82efc63cbc6cef9e17b921b756fce06f1a9e1bfd91dc87f823278f664c93f96a0753a1e25797dad2a4c3a7d82fd3a97fa07c10d6dd03bee1d36bff78bf704a20f015d5238b27b1dd55d464f192b945cd2fe4abf093498e87fcdfb5838b3340bba5f097e4ce51afa713aa270bc8270894a48e5f4042a4bce8aeefe116d46ddf0527c9fb01c0a60ab1a9e03698d4a73ac34e60fcc6aaa5d22a4fe295ff9c518e308a41a019afbd026e1f9f449e5416d92ce629050b4ddda9e65b144c79a93a5ce24e0efb0794960a152b796ec19e354b8b16754a1ba6905b33e677f42a5aa27ed9e989a3ceadecdc547c6ebecb61e35286fdb7e695b2ce2e8190efa3450c6a956e3df40caa7d1bbcd92d25d34794d93c8aca301894a5a9c37acf224ec83e9feee3182c94fdda9532a6dd7b2546482518d5cb001cf804ca24bd2df2955198c89291f28b36baf84c52c2fa65', NULL, NULL, NULL, 0, 1798773893688, 'ak:event:ATdYADQfPPvi-uUV_n4-_ofOtoLxlbmK59poXescmHg8', 'ak:message:ATdYADQfPPvi-uUV_n4-_ofOtoLxlbmK59poXescmHg8', 'sha256:3a17c6d65f5c3cde10899687e7a11ee45b51aae9f87492f8ddda77c2e1ff498d', '\x019524a16dca45fa77ba8d962c6c231172fc8ca0baaadb9feaa2c9fce51f0ac893e6abb831568182188af04857618d54f1a73be7656065f0fde07ddd2e6025b51b483c8ba1a3b23769ed9a0022798db540db55cea2eb63dc521735eaea2d5e8e1e25c503e59c6bf9b7461934d1376bb39b5b3093130c077cf4384b73cc9184743a7d9ed0697932271f0007309d178e212415fe8e1fe3dfc095069778ef27db40dd187889bb8c7156bd3a2d427a35ec2bb057a4bfa4bf6a2eb50500857e71301a8751c718b109c7766e4428bca179d6c21aa288c8860d2d622ca0973bcdb7bac1aa94dc52dec024939a9856123f81d8f6c98529377b5dbb7969c475671194edb8b3a28a900eb66d0dcb60677c14c1b3efbca8da0a1221e990507d48ce592e86032d4b3ec23e9f240c53cc23b5644d0b8d4bb08da1b33323205adf8ce1a31656d431536b8bf0734cbe8d9912bc4dc8d364d3a65a18366e791f737daba988dc916c4f5d55ba4e4f89a638fabeaf65687ef00a4adb9208a9ff7bac8353686eafecb4ee82c3767b80feee87a0ae5c87b2a29d09702133ea83c3f86517ac7413939fd8d557c4ef999e95b4f62e940c6e1339868cbe32cf0fdd5436b4b48b17edb3033dd7278d963576be85df2700d38581079c3e06541813cf987099336f9a1bbe5f00ea09b84d3dbf2dc4893672d7782f76c2900d5ec6256a1173a0499a884cd0924a8cf556421b7df935ddf6fb22cd0d1508556dab1094ce91e9e60d8a0ce7602bdb09ceb897efbbbf5b92e92a156ad4d25a242c91495a01dbe122033cd6a149874ec28f7ef232d4738d31f6a10b5166485244b88c0f8a0e2d5685abda713addd9dc5afd8050a51bfd31a3efd6aa91aace3cb7e9912cc98165eb93a654f13c08b83ac5a1442f8d9f3679d185f44852ca38df2676ca7421f4482d1ae9a7b5a8673ca815078655e531cb5b7a10a79c959cc4ce1d4536c3d83a0f5c23cc458b6756de7e0f93ea0b72198988999838f00e5c9601ceed7c91b3301b12d313f00172004edf061c0873cde6c54f60d01ca067d94fe2350f468774f46f3ef90223c063702d9f942b6b9a5ab0d6cb3bf660860f80e98b96838cea8750cbb9be62442682e82a9f6532a6d9cf428e41df62360f50f785f6bfa267d38d63affe55f0a81cceed085558516e2920964d116ef0d0adfcd82f951139d350f4b57e6e9bf3a93c6cae3a9712d4101579980736ed6afecb0f18038354ff7666ea5eb4ff7a75dae930e10f5b271d3ef52c9337355b9806472c5514a114975bd28f2715e5c5e73fa4210c459a4c0d5fb5f6f39323870c48d843fbe51326c49bac605995581adffb2ca164d81e3e1aeeeb0febbdbe497c5c41087bd3adb86ec5466d74b605649f618714ec5c8c3fc04382dfe1d2a08c9bf6473b128c06ce9788d8c8ce15e69476e3bc14df6307fb85ca2a8161183beabad20a0ef75ff0db6abc6caf15f5e4c6f5f0b49ed4c042d413288d694ed4c101d07d0e43b53b53f5149159f88dd6d78a25e34cc37cbc160f00612b3d8609928361f0c613fbd6a1fcd669fe1dcd927d20013a1db2', 1, false, false, 0, 0, 0, false, NULL, false, false, 0, false, false);
INSERT INTO public.deliveries VALUES (14, 1, 'notice:1730ed227734a059', 'notice', 'wake', 'sent', NULL, '1730ed227734a059', 1798773893897, 1798773893897, 1798773894175, NULL, 1798773894231, NULL, 0, '\x0121641ee7c54449d4a069e38c011e54b68eb861b249321987c48993afc36a08b1fe6bf0272838b434b3a35131444a5dd0a56b516fe2e39c0b1f3860940417671dfe948a26af1107ebdd3737cef1f1c10234c274913530deab10ce59a138494d097a196dd0858f437d09d57cf32a51353cbbafbc873ec131c0bffc3303decdc803285261248b19f2017a3ea2e2403913c20815b0eebdd0eb6f', NULL, NULL, NULL, 0, 1798773894175, NULL, NULL, 'sha256:f0ebf9a0ef28bc8f5da16150df0939d86755ada84806e8b96c74a1f570b06d70', '\x0159ca7babb726ed3839b1dd2ed747dd9b9ce5ecfca44cbdf3213d378b137bc6740641fc186ff86a875924be4556c7823fcadf04f2dda82c6583a1ad01c0e9eeb63c17d41152f00b41d151a4b9826dbde4f0128be3c7b6bba8d89ee8db1cd8fe282bd60d27e443712ebbde5f6a42edbcced99d1a4b89ae04c7cb048e6be0b98fbc5fdae6455b313c08a4a2fee6d80b96b943caa2a966cd2b6aff06404ee1b4a0bc797fc18bc03119c8fc0bab7aaa8326027a7db9f892c2afea5e40926a176050c41abd195f154b31072c1e9022f1a652767c4a4ac6b1730116b99c90c99a30d4d3d256f9b12312bbfe4e987dd6421cda8042b248e9f10a', 1, false, false, 0, 0, 0, false, NULL, false, false, 0, false, false);
INSERT INTO public.deliveries VALUES (10, 1, 'ak:scheduled_send:01a2cf47-54da-7da6-a977-5ddfa67145f0', 'send', 'send', 'unknown', 'policy_denied', '1dbc60ecc82a366a', 1798773882961, 1798773893789, 1798773893688, NULL, 1798773894278, 'ak.scheduled_send.v1:ak:scheduled_send:01a2cf47-54da-7da6-a977-5ddfa67145f0', 1, '\x0175dbe268e0f5f48c7492ab1aab38b89b20efd40b3e5451e842fde4c0c75cf376d336ac79dfa1e0de85304ecb32c6ea355810fb3e495d7dc591862d561744194fc7db3f96a7f5aa528de0db2b3a6503aa0b64f66d130a22385632fb2a492b4012cd2ae0f625c605ad194108c8078e41aa9b2b756c5dbfcdc3b8eff0ce27d37806f2337a1e65807fdfe83ca52df292fd88e85cc36ea47c3923817f9b4f17e0319ce4f1609a8de64652ca216aae42ec7a2749d7042b275b2d0968c646e2f66a43a556941c9dea63abcc9c18c8a2d3cd745f7c3d3f5ab3921de93bc4d333c8dcfe926cf923af11243a7317328457bf808b07a9161f14c178c3b304cc0c587232734b485dc390ac792e5f11f3320492ed2ff23f477c8bd25efbaea86cded80f2f4406dba50b1fcd12807e25cc1ce0225dc98270ca9469cb035477bf71ba4039481685b9fd0ad47053cee45210d6ad0a944f2189ee781e66a02e92d9d87fca24d5481b87330fa830f4e844608c5f4fcc57f525f91740db0c1e656c594bdd179c1ffc18a8f0d8254b46def88f9b505db506586d87d0d46129e880bf0583', NULL, NULL, NULL, 0, 1798773893688, 'ak:event:AcmuT033U0qxh3ZnoOcJ_WcxJhSafkFk9sMJzOYWWBwv', 'ak:message:AcmuT033U0qxh3ZnoOcJ_WcxJhSafkFk9sMJzOYWWBwv', 'sha256:ff34cbdb23d6b22d49d92cbed96e428066b31526d71a5ed3f7473d54d3307dc5', '\x015a893444b0c1fa75832e3fdc12605eccc358a327bf8be062b5f9f214337866e23f29d8af2b2f5f8eee4515fa3c9b84c59fffeab4348726f08cdbb7845133e068e40753dec3c55badfc3dd694819e27f3cc4c6168d051fe50e0f4acb78d26e072fb52b20d1bffde65219aa42752c50b488b9a04ded4e2ff1338ce6a77335f193d87d5619b48f2dac038865f3c9aa0a0149803d93fce5ffb592f1362393e44175e147fe31e31e2a2c822c43d360729118e58cb08a189d9f31eda22ddbbef7d88396b334faa9e0af3895275a98211c96448e983353a5d60fcc28ef167cbdcc15957d7b7f6cb0c6b2cbedc5b9e5c78cf4a7a47dda638260b4593978b6e10b6d9d2efe775fe9b5c8854b2643353878643db1d5d1532db6e043620aa4cb87d512c25201aab9593d5cc0a6ec5ed582868894017c4486dfd107a86487b1e2808539fb1b98e9ff5564d4d3483e726fb294564a5aff9e10c6c7c28af661719a6fed194e747d9f2d87cc4d0d5d245e47c7831fe6b6108406b81f43f2b51c0c7efe0e9a898377284b04d69a6d46d51907027392e558d7881c58e67f8c61e3b396033f353d5b4daf74ba14ee0f85bb2b0fe8f17d6b0a940d6396c6adae2147acabc6853dc4a694309c0dda9bc6d6877a3e6de78457c64c4cd8c15937d4be051514415b0070b187f1f8f797157522fd48f86c0892ec635e7f026094e02faf5914f66128ac7e3ea158b1c7b2564e6a720876e3726fd6a9023d1d856bed813a17c938fa9ced10ca9c36e193624ddd94ee00fcf8395fd9d36acb77bda083dd73653a9b589b647d4201c0e7108eb6952eebe3192a4171f6b4a7ce01ea9f14c1216f1be4d09fd00dcba2605fb2110f530287c929af9286c6b3ce84282b71d5585369a6af7b6134671d4a069633d7ea19e70048cfc0f93d7fd122696be47b248f5dd44cc5f38bd81dee5cd1fdf6903608beaef3727f6fa0ec36fcd0c94c8524a3c451601ed4b33889a08758681cd60aa15c5bee806740f5ecd447eeec70dd8015effd7809f53105b0b5c7209e021015d547570fe226bdd2c1d7b5203f9e2ae7be9eeb9854a6c8367a6b7ef69bfc40ab7ea0f8a5a056f818e72bc3eafd46f7aa9bb46d3f6616affa52b8f9920eae4f12b18b79d78e694f539b57c5a12e760b52ac396a1a8b0941c0329ac6602597546be8e0c046a81e740cc90756f2890bad634f87240f94cd8fb9ff6ffa95c2343ff90ba6cc98393596ae155cb82472372c4627d490f5c4195871fb1ce296bed6b008a5c7741f33aec162737c39827e9e5d9b8e3adfbaa73aea129f9c7e36e281c12a844e74dfe72706090e03ce16f3251396be02ea12e66dee96561ac8e4a8439b4613b9aeeca0c8870175cae8dbe17237390c120dec3a49373ce8ea64492309566034f4e8d52fe58bea9e3728bff6a115b53b4e3bf81acba349339f5701f2a6a03a2a1b181d95e21a5e4faf93db30d5b3e487cef825105a01375b6a26c11a0e78c981fa44a6aa76334bae5e60a5a36be68876fe1f3f90ca63de9194f700a4ecfc10e277b6d6de4399491af7413509435e718e42dbc426da80fd711', 2, false, true, 1, 0, 0, false, 1798773895278, false, false, 0, false, false);
INSERT INTO public.deliveries VALUES (15, 1, 'notice:d50af72851526e70', 'notice', 'wake', 'sent', NULL, 'd50af72851526e70', 1798773894286, 1798773894286, 1798773894338, NULL, 1798773894371, NULL, 0, '\x01a2eed5e17a0aca307b8eecc421bddbede8ac2a1a2df5f77755b84a87fd3fd080c512ecfdc95d7836132073ef4c0b05ce838029a19dcbecfac5f9fdaa9b008390c8bc6e8a676d43a9448b1e2b4a527b5f7f78c88c5a041fe81359a7bd548fc8bd1ec6c1d8fbea19173a93b11e1d3a23bdcacae00ffd7e72df9836e790c4384876364c79fad262c4613699ed6e19f376084f2bdb914563c8ee77', NULL, NULL, NULL, 0, 1798773894338, NULL, NULL, 'sha256:eca7315bfc2659f6243aad3cd19f99cd4e5fc3def4389ab0341f14dba2221fba', '\x01e795bd933770aca2176ed071ebccd64e13db2c800f135685773256ec653eced0aa54592d799cdc79daae80a94739102555e8801d7bd13a8a69a8f78fc1c4a31e2d4e8ff14bfde8aaf950929803d29ae1e3683aa636ea54643f39a74f3fc2f6e16a4432031e0561c9587c7ff6396938eb1aa275d9729a6f57d1b8245b415fa8ced806402890084b2597b7642c76a18bf9601a2b10435a159ef1998c048c327513be6b33de9b7abb848a84173f2b522a5ea2ff5c0cc2b0923c0761f8ebb8801a6b1a237bb2d42369b2297a3042a65178600af8e315284ef9fd8cd13b60a17ffa6691bdf595884ba61775e7e45b7d69a563812b34f91b1449', 1, false, false, 0, 0, 0, false, NULL, false, false, 0, false, false);
INSERT INTO public.deliveries VALUES (16, 2, 'notice:6ca05d51a01b4407', 'notice', 'wake', 'scheduled', NULL, '6ca05d51a01b4407', 1798773895065, 1798773895065, 1798773895065, NULL, NULL, NULL, 0, '\x01a0f4e2e1378566b907f3ec21c2a66425fb8d0ee06f50a1006e0462161ddc8f879da75a1a5f9e8aa5db282d2e8d2d8f9f7c57d5300232243150b541da9f94aa9fd6a396b6f75ac2f9d63752c5d2201665a957801cfe431796970429', NULL, NULL, NULL, 0, NULL, NULL, NULL, NULL, NULL, 0, false, false, 0, 0, 0, false, NULL, false, false, 0, false, false);
INSERT INTO public.delivery_counts VALUES (0, 'send', 'waiting', 8);
INSERT INTO public.delivery_counts VALUES (0, 'pin', 'waiting', 1);
INSERT INTO public.delivery_counts VALUES (29979564, 'notice', 'sent', 1);
INSERT INTO public.delivery_counts VALUES (0, 'reminder', 'waiting', 1);
INSERT INTO public.delivery_counts VALUES (29979564, 'reminder', 'sent', 1);
INSERT INTO public.delivery_counts VALUES (541202940, 'send', 'cancelled', 1);
INSERT INTO public.directories VALUES (1, '\x0197dff7822fd3b50cd9773b0105f7d487c0fe91b3750f4ebe2d909e983df27e1bb7b4ca1bb3ea309df5c1a382583ad8387ddc1414c9328e07749504bc2a2897731cd94c176fa35fec249ea21cd3a6cfd2b4fc57126c0942d24bcc65879ac7f5124da077f7310bf33cdf01598401edbb1ebc62b82a2e7ab0796573867029f4e5a9b223f4942e32d5cf5a29db742d162e198fe18dc3aaf7460977cdb8e693dc3dde1c67a2240178ab509f57d1c90f41c5e13569d505612962e9e826bcd4be33dee3a6b174af33ce47d92500ad895297b3b273c6786ca4c5f0115c6b5a937fb35c1677fd2c69e43835c42c2c66a31b78a6f51cd8ede844383f8155507595f2539972dd542c6bf40706437d387a3b39241a7126729c8a4c246b966c770f9bb5c23dc5e889e6eb4dca5faa1d44471281fbfceb28253369d83d1c7e6de395bbf870fc9a98d03052c50d3053f8c887a0ece5b55c9740968699033631edc13212fd546a7ae43dcf0ea6f9d575360d8d02891b770ef7855c668e52f9e6952a541de96f63375a3f9177c7f6c24f79a4db124c706c7ce21f1fb221ae3eb5b91df66d5a81f3eadadb827b1562e12fb84c5ea853a952547806f13f5467d51b9ac9160c5e223e65dd13748739ccaecef188e2c2d88c848a5e8cbb25327fc71c3a19e085ccbc99d6f760972e9588aaeceb1fbc6a3c16913530e07f235bc22b59eac25b82ccb27ad4cdcf1e8eba6856ca7c11707e9b6f49490a376a5b93f8bfd539a60e5eaf22b342e52534dfd36ad758fac15279fce3a440effca51b4b5f0da4663371b7dfa968dd261932d73669d0293b058f8a52ff836de77a78b1a18933c347497850d6ab6907e778fe96aa3c97f47aea2e38cc0140d99267bb09463ef1da93fde1de145c0a5d32e6ffb4ae9dee8338059b0fb2970b5aa284cd3be3bfb68f82f7c009a680f1054790bb88ec360170d1430eb03cb431ae6e20b6899ad8ffe678cfedc1d6ce459ed9bc2394f34f9311b31a849bb51934c0639a9ada5affb9c986b03055390ebf1e1dddeb9308d67b7ea436467cb61b2826657a11bb15896f4f2c3236b870ef80efda67b68af8a7ad42d112574e10a5e96aa726de7084ab05eaa2fbc88a3b3a00b02f33ef0476308591ce2f9d0a2db2d8fda18c070777d6eb6a4690719a26624995ed40721d033aa167dd64d4478d9a01a34e117ef737fcf7e715e79ef32704e05ecc257498424a4a4938cf97dbfe90e347bead3f30ded05fd2e39aa48f480acac1cbe05e6a1589c617ab3b95b6297a3dfadfa063a119d266a1ebcddc6d80f366694ec65aa3974be20e25e13bfae3f9d4494634f82ce88c348cdaaf4124d91d74079b1771520c8d90fa2feccd0ae995cf13fac7ffc1e3a6f028c8600657cc567ed89b0425a262d375165240bfd9739f54164e74195f73dd0e994fd5a3d7fed90b35195e02af9e6d56ea5986f17ff4405a8d4a5eeca54ccda9b0f60bd06698392dc1c4c70719f20a013c520c840ea2488b6de882027c9e42910ca2eb91d1efe193eecd5cc2c73b5825d5f23325d3d40aca040812e846416b244f5d971fa13d8df837358efb535652b9062aaa82fbf4a0d2a8de39b07d1a9426c9bbb909ce76d1e3537579a92443002d9930e1ee332e0e4a44824d25d071215b22fe9c8a4f6cdb6e212b95b4ffa43b3907d859aefb7f1a6f1381aedf0a32000463719d306af83447205362333855cd006e5aee1fdcc8477951c290a2a84e58bf40cbdd83673d80d907d559a23f8ef8e1a407e61c17edb3ffcea99bcbefbae78eec1766acd36ddef02bbaa8a9111d159a265e1919416053e26523b2a8992fb759cd275ab22681f4a92a26ece6512718213143479a19d46f7fa828cc700a1d52358c65acdc8a76dcfcd509cbb7b731aa9cc600292b30a17d81122af41a2f6cccbc5a1b394318df2fe6a91321097f83049efb45ea5cbc4687dbb6e9563f7e6a412c14e3bb60cdec3103fe84d19d64a5cd3883a42b6b350f760dcec8cdc6a510de3d85e50600419f2d70147ddf0a5f45374d2ffe3f6c61eeb01cc1101d2d5eab4dc143a9f4e4e8ffccb365cc21897cd7409138533dc47de28840728a06e901e64c3647c46dc5e82f476775fbc3d788254589c0549c435f');
INSERT INTO public.draft_copies VALUES (2, 1, '1915334cdd21a17b', 1798773892504, 4952373892498, '\x0161e98cec074f96432f6bd9cc345bd265babc84c7637f8a52284ec7511ce6372045f6fa3a0f4cde3cd2008f7f234964d97796aa91d55f7a477308e66b603c8b8b6be898b186e67860414c328315ee59d2f56f313e994064cfcd5405c6c7aa413b47489ec6148c8e121043e6da89994b1eb9feea0e2b353bcee86b719d997dc3288a54570033b630165080ca1923e8416c9cded4546d48c93de6cc71bb2a4b60349bb110aa48347610b22e2512e0b037c0317b842cc35dc7dae923e7b5d017cb287b12725e1ff8132dac65884db1d8c360d2904be516eed174b99d81944a6fd011283680106327b10341d8eed11d03977d0f00a8cbdeed2f99a208b09715f39937200e5d3c29f352ae39ccc0f27b2fddc43526c7ef86f026ea99a8344577a809482382cbfb4110499fba735f33b6453dd7be9c4d6c2002763bedb57e78e4b61fa79a8b278223c2f1afb85ad00469c05dd0730c3c7ce1e6c45a6e4cc6e3f44ac74bc32a2e17a68af4d2e02353ea9274852e3151d073a97461d6');
INSERT INTO public.draft_copies VALUES (1, 1, '1915334cdd21a17b', 1798773892540, 4952373892310, '\x0101051dceae062090714e0502ac0ce4c9284acabd2deb1fd04c5a276282c3e5f242fc5b8281d5ec0b0ef3ea592e259ae91eb0b9187a6309d48de87e1ec535b461858230b776dff47fe8d3d5a3447fde14c635138279e08d144e71275c0c7c98d514640efb9d7ab85f03ff3fd679a0a39a431f6f5d50f5d3409b5d5f8543ca0051917c48319f1b0601c2ae5970585d936d0e930dceae75dd6e2acb6b8195320a890c0b716d209f12ceede1ddfd99c5743ed7249b947f79cc744ac12928c2b508c15e45693b0336a9cacaa7e041ec3347716b96994b1dd2db4b036a2c1d7033ecfe2e5fb9ccc73ed31505c14a3f095f369aad6d4acb79e53eeb0c222c7d2eff8689fa4422c20b4fa6f562773e555d3139dda9d5c7cd2fa28ca7e592713877931b0fceecd9363da38382877743aeedf3005d7e83e695976b291fe55e5d453d4607c9445726d706075efdd6e044173d17c477bcc1fe8616f91ec0a96b82e66c8ac2323531309782a266b0ff07e1dfa60f27613146b233726597');
INSERT INTO public.duties VALUES (1, 'groups', NULL, NULL, NULL, 0, '{}', NULL);
INSERT INTO public.duties VALUES (1, 'series', 32472176400200, 32472176400200, NULL, 0, '{}', NULL);
INSERT INTO public.duties VALUES (1, 'pin', 32472176400000, 32472176400000, NULL, 0, '{}', NULL);
INSERT INTO public.duties VALUES (1, 'refresh', 1798788287858, NULL, NULL, 0, '{}', NULL);
INSERT INTO public.duties VALUES (1, 'sync', 1798777493191, NULL, NULL, 0, '{"listed_at": 1798773892791, "secrets": 1}', NULL);
INSERT INTO public.duties VALUES (1, 'scopes', 32472175800000, NULL, NULL, 0, '{}', NULL);
INSERT INTO public.duties VALUES (1, 'retire', 1798773895278, 1798773895278, NULL, 0, '{}', NULL);
INSERT INTO public.duties VALUES (1, 'send', 1798777493761, NULL, NULL, 0, '{"failed_retries": []}', NULL);
INSERT INTO public.duties VALUES (1, 'wake', 32472176400000, NULL, NULL, 0, '{}', NULL);
INSERT INTO public.duties VALUES (2, 'pin', NULL, NULL, NULL, 0, '{}', NULL);
INSERT INTO public.duties VALUES (2, 'series', NULL, NULL, NULL, 0, '{}', NULL);
INSERT INTO public.duties VALUES (2, 'scopes', NULL, NULL, NULL, 0, '{}', NULL);
INSERT INTO public.duties VALUES (2, 'retire', NULL, NULL, NULL, 0, '{}', NULL);
INSERT INTO public.duties VALUES (2, 'groups', NULL, NULL, NULL, 0, '{}', NULL);
INSERT INTO public.duties VALUES (2, 'refresh', 1798788294557, NULL, NULL, 0, '{}', NULL);
INSERT INTO public.duties VALUES (2, 'sync', 1798777494856, NULL, NULL, 0, '{"listed_at": 1798773894722, "secrets": 1}', NULL);
INSERT INTO public.duties VALUES (2, 'wake', 1798773895065, 1798773895065, NULL, 0, '{}', NULL);
INSERT INTO public.duties VALUES (2, 'feed', 1798773895992, NULL, NULL, 0, '{}', NULL);
INSERT INTO public.duties VALUES (2, 'send', NULL, NULL, NULL, 0, '{}', NULL);
INSERT INTO public.duties VALUES (1, 'feed', 1798773894125, NULL, NULL, 0, '{"queue": {"since": 1798773893200, "length": 7, "receipt": {"ack_token": "mmWftd07W3ek_mvcVy9chA"}}}', NULL);
INSERT INTO public.entries VALUES (1, 'ak.scheduled_send.v1:ak:scheduled_send:01a2cf47-5869-71f5-bb85-c1a6be2f1e61', 2, 'deleted', NULL, false, NULL, NULL, 1798773889778);
INSERT INTO public.entries VALUES (1, 'ak.reminders.v1:01a2cf47-54e1-79fb-95ca-01f116c7b4d9', 1, 'live', NULL, false, NULL, NULL, NULL);
INSERT INTO public.entries VALUES (1, 'ak.reminders.v1:01a2cf47-5ccf-7c0b-afdb-fbeccf303d4b', 1, 'live', NULL, false, NULL, NULL, NULL);
INSERT INTO public.entries VALUES (1, 'ak.reminders.v1:damaged', 1, 'unreadable', 'entry_unreadable', false, NULL, NULL, NULL);
INSERT INTO public.entries VALUES (1, 'ak.scheduled_send.v1:ak:scheduled_send:01a2cf47-54c9-7d6a-9939-d73681822614', 1, 'live', NULL, false, NULL, NULL, NULL);
INSERT INTO public.entries VALUES (1, 'ak.scheduled_send.v1:ak:scheduled_send:01a2cf47-54cb-70dc-8284-734eff6b53e5', 1, 'live', NULL, false, NULL, NULL, NULL);
INSERT INTO public.entries VALUES (1, 'ak.scheduled_send.v1:ak:scheduled_send:01a2cf47-54da-7da6-a977-5ddfa67145f0', 1, 'live', NULL, false, NULL, NULL, NULL);
INSERT INTO public.entries VALUES (1, 'ak.scheduled_send.v1:ak:scheduled_send:01a2cf47-54df-7c2b-9a7e-ea4741e87532', 1, 'live', NULL, false, NULL, NULL, NULL);
INSERT INTO public.entries VALUES (1, 'ak.scheduled_send.v1:ak:scheduled_send:01a2cf47-55a2-7102-abdf-99112d826eea', 1, 'live', NULL, false, NULL, NULL, NULL);
INSERT INTO public.entries VALUES (1, 'ak.scheduled_send.v1:ak:scheduled_send:01a2cf47-5f6a-74ae-ae71-f92530af9986', 1, 'live', NULL, false, NULL, NULL, NULL);
INSERT INTO public.entries VALUES (1, 'ak.scheduled_send.v1:ak:scheduled_send:01a2cf47-62a5-7486-9a11-2923d05d0d60', 1, 'live', NULL, false, NULL, NULL, NULL);
INSERT INTO public.entries VALUES (1, 'ak.snooze.v1:_FZlT1JjiKMjLYXSA1rTGeesLEAlFRguyYcoIIK3PG4', 1, 'live', NULL, false, '5fa09100ff8192a0', 32472176400000, NULL);
INSERT INTO public.entries VALUES (1, 'ak.scheduled_send.v1:ak:scheduled_send:01a2cf47-54bb-7924-bb62-3e50c8740539', 2, 'deleted', NULL, false, NULL, NULL, 1798773894170);
INSERT INTO public.event_batches VALUES (1, 1831023454636958463, 1798773892798, false);
INSERT INTO public.event_batches VALUES (3, 997977785367092493, 1798773893582, false);
INSERT INTO public.event_batches VALUES (5, 8887551491188531821, 1798773893850, false);
INSERT INTO public.event_batches VALUES (6, 5135990501015501499, 1798773894056, false);
INSERT INTO public.event_batches VALUES (8, 2239497820635151899, 1798773894358, false);
INSERT INTO public.event_batches VALUES (9, 1468457485477067206, 1798773894483, false);
INSERT INTO public.events VALUES (1, 1, 1, 1798773889684, 2, 'ak:scheduled_send:01a2cf47-5869-71f5-bb85-c1a6be2f1e61', 'send', 'cancelled', 'cancelled_by_command', 32472176400000, 1798773889684, 0, NULL, NULL);
INSERT INTO public.events VALUES (2, 2, 1, 1798773893413, 13, 'notice:e19f42abb33ae36d', 'notice', 'sent', NULL, 1798773893055, 1798773893413, 1, NULL, NULL);
INSERT INTO public.events VALUES (3, 3, 1, 1798773893566, 12, 'reminder:8da54184bf0cbbf78b70b369', 'reminder', 'sent', NULL, 1798773882961, 1798773893566, 1, NULL, NULL);
INSERT INTO public.events VALUES (4, 4, 1, 1798773893675, 11, 'ak:scheduled_send:01a2cf47-54df-7c2b-9a7e-ea4741e87532', 'send', 'expired', 'too_late', 1798601082961, 1798773893675, 0, NULL, NULL);
INSERT INTO public.events VALUES (5, 5, 1, 1798773893787, 7, 'ak:scheduled_send:01a2cf47-54bb-7924-bb62-3e50c8740539', 'send', 'sent', NULL, 1798773882961, 1798773893787, 1, 'ak:event:ATdYADQfPPvi-uUV_n4-_ofOtoLxlbmK59poXescmHg8', 'ak:message:ATdYADQfPPvi-uUV_n4-_ofOtoLxlbmK59poXescmHg8');
INSERT INTO public.events VALUES (6, 6, 1, 1798773893842, 9, 'ak:scheduled_send:01a2cf47-54cb-70dc-8284-734eff6b53e5', 'send', 'failed', 'policy_denied', 1798773882961, 1798773893842, 1, 'ak:event:AcuWcBGbe1VW1RXDVDCzi24Y3UOPHayUiWu2QdJGmN_F', 'ak:message:AcuWcBGbe1VW1RXDVDCzi24Y3UOPHayUiWu2QdJGmN_F');
INSERT INTO public.events VALUES (7, 7, 1, 1798773894231, 14, 'notice:1730ed227734a059', 'notice', 'sent', NULL, 1798773893897, 1798773894231, 1, NULL, NULL);
INSERT INTO public.events VALUES (8, 8, 1, 1798773894278, 10, 'ak:scheduled_send:01a2cf47-54da-7da6-a977-5ddfa67145f0', 'send', 'unknown', 'policy_denied', 1798773882961, 1798773894278, 2, 'ak:event:AcmuT033U0qxh3ZnoOcJ_WcxJhSafkFk9sMJzOYWWBwv', 'ak:message:AcmuT033U0qxh3ZnoOcJ_WcxJhSafkFk9sMJzOYWWBwv');
INSERT INTO public.events VALUES (9, 9, 1, 1798773894371, 15, 'notice:d50af72851526e70', 'notice', 'sent', NULL, 1798773894286, 1798773894371, 1, NULL, NULL);
INSERT INTO public.fleet VALUES (1, 'd4ee2b033da5f217', 1798773895140, 1798773892665, NULL);
INSERT INTO public.holders VALUES (1, 'alice', 1, 'ak:did_core:webvh:zf7329873a941f7f15b66bb0b34b9ca01', 'ak:realm:ASikTUVFGiKH5lJ_RMYO8Jh1lm4g5Gtp1zRL-pX5Niky', 1, NULL, 1798773887891, 1798773887891, 'd4ee2b033da5f217', '\x01fb94f793b9ed891faa051394ffd2593092c26e4df3c5b302078af73578ea73746571c64f49cf03f9c52d1a28c87b1508a0e46a1af02cd407d8cbb4bd', '\x01687a1c5365e95768f79a76307c5c4d26f1fae8ef66637951ff39a0bac8b9f568e64f7667697f6a0669322d894cf4699ec4c870a2ead52b1e06ec782d00511a46ec74f0f8b0a70f8ed7cea72c50f94dfdaaf7d5f8ab5056b0e261ca319a6e1c97de14a1878220dc67d045b1aa45f6df236e46b68d05067319df4f9ecc9f0df19e2dd8de2aee14e1172350f0946bbb537581becf0a78e653ee8d84efdf0e771edb0e39c3ee63e12e2e0b3829d2926a09825aacd2ed61feb37dd7e1e079a204a69aeba4ac4f8964ce75887f14ed59bdced336a3d495dab3f17f46d5865e221135240df7060a53a869326ed9b2375f3c6318e3ac39cb507a8ce1e1a9e3dd2147769bbdcbdcf40125a40b2f3bd6a97725d2cb6e75fb84b9cc47124a707032915aab6c5b5fff684d4b2188c79015f0d43adce3a48e7b6f2c4b9b6a8c73e21fbcf4fb1801664bf493e198bf2d32eae9c02ee40b7bf15d0591171354941cef6ce096cddfe811c9832d2217cdf2257523ceae94af5ddd5184e34cd646c2c1151d3a2ef4059022f14d24cf383f1e592f36f8ba39104667f12250d7c0080f7ae385cab0b8207b492e71c0eeeaff82b1e977b64dad1ad1fc73b5a579f00583ea885ecc78029195204e0b870f427ae31a06480c617ac11cc22144572c539835ab0bb982b7d4a8111e6936a6bcf90d0430d4973f182454d180dc0d2e0e83494849bfc384370488745e5b671f04e1ee49d1f9e19542db5114609265ac6161c9f899240bc021adbe2e11a9968438d0d353505613299b464c9bb3421bb5af608bc8d8b085b142122281214f47674e10228846ae12046efea852c149b435550dcb26d9a39abbb03a79f439f3775b476b4d64ba22ceed3d1260180cfcc4ae7a96003d4d5481d29b543b385479a9cc93316e8bf80c100efd231ca5f411b269b6c9e38f8884033598dec50723127fbb0b52dd7e9039827e6a7cc018e37292134f6b761c8aee25d432cc0dc48c18737d76cb28e9f105bebe66e54d90241378f7dbeebfd621e60fef422af0405ce41035c5349ab8557297ae0283111aecabdf30d440c0b5c23ac93b14f52c00a8d5156fbea31a1868feac2ff3678bff13c1295e193fb9850f277974abb26b6c8b346b291b21cbb0a031e343c38523188b74fe6e8f8d0b1656f8c39f6a3d6cc72e45d3dd8974a248e8c3af45c9dca1b989b5a6bfacd05c7ff2b894d78cc94519371c7127adc42a84ce24dbf3fd7391204d262d057f8d95909f47e3e368b6609860205f48b993f075e7dde8b60b2ff7b876898397dd76826e9ed6ad3e83e1e1b95e6becdcca543e382c64ae0995299f225f924b053c625d4772ba36c8947ca0289ef503cd91e85c879f379025fbd6907ddd894b20f9357261f5b9632da6d51c85818eed59589b148c655f48d9efc31b83c5ef44c33fabcdf15bde55f8bd2f482de0b2e2a6fcfa4b012af40c34135a8a77ce383b725f985f3016da7d63cb5ca4fd02a87d8bd2969f754a0b56236022472489f07392fcb575b42b3a8c5aa30cc2cbbe8c5721a02c14eb2372a7e0507150791a7ca55dac378fe0f29a7d2744a7d60030944cd8953b4cf60959df01cda438a13e5887734b9cc6e8873324419723fc446a64b6d239833711f4e4df29c36f037df40b152fdf4eeb418fc391ebac6cffaa6f8fb775ad388037023065048308d286533ce2a7cb0b85fa3b2a0756ea23f57d48c72bab3adbc148539b1adef9e294a688f8a1f95a19be90c821c2b579075245c1a93d5c619f4646af9baf8755708ade0f9c7ef06984abdfa444500c26e6d7314f7e0e4c5a580d9d6f753bdd3968a0b1eeaa4eec02f7225a72f4a90f2d3bd46e420076a152d957d98ea77a96da9785b3c69e90e9a46aa711b9cd5b920ba19b39bd046e9fe6b9a747da37bbee1d535c614f69db4d12e316ab7bba8ddaeceed048a3f09990c8fea7f08c12376e88c42aee056c1ee5e2ce84051f31480ed58abeb4db9c3d21e842567813e5c88f519c868820e807658cc0051b7dcabb2ff600e2bbf49e1b64c78cf1ecb84e51bb439bc6160dda14f3b53bea46ff13d48b959024eb9f26edc36f29b4a8718fa363535a565c42cc5cc7fc8d16071d18d6a32d366dc4ae645cf5414b6b310e9ec99210ac6e66f7d7fda9c26aa8e123875ae29feaa02a141fda40ea0ec8ca4044a1e84d41c9c32bc2a7b682834a4ce2cd02551dbdfe9aad7bc0797f80093484b76c93e7bc1dd72a21aa22e8bfe1b548cb6d69a187bfaa77314068d0a02fce8ded2a', 1798802687825, 1798788287858, NULL, 'webhook', '\x010e2fcb60e8d6f4b1ee11f0e65771b90f9638b8aca508b44489155d50348794943c9fd7141a5773fd140c82743de0392f48f99bb9d3e89306b8c39dd7592e870be32e49a38eaf5e94bfbdc04390f1f812685fd68856f24383110a4e6352c65a79f7bb6bd6a21bd7686d265bd7e0ffbc92df79dbac9675ea1a7949f483b4ecd933eb1c5a409f309499f34ba9f859a3b0bcc407c2c8d444f3879f46e2110739959b7f63e5f5f77c4c34672e837e701e58df62985fba', 'ak:cursor:XPUA3ZAEJB_lcfjrImKRXVswLDE2LDE3LGZhbHNlLDdd', true, 1798773894125, 1798773894125, 1798773894125, NULL, 'unverified', NULL, 13, 1, NULL, 0);
INSERT INTO public.holders VALUES (2, 'bob', 1, 'ak:did_core:webvh:z757c9e52f9f0327ab0e7425fe558c197', 'ak:realm:Adb5YOF-OxlRByZ1Z_D7vo1njodyDwwaipNqHunwg8FX', 1, 'paused_by_hand', 1798773894646, 1798773894646, 'd4ee2b033da5f217', '\x01bc71fbfc84dabeac689dae3f381f16ab2de7df6ad55a042339b04c768e53219c6c6e211cbb868911c311216325a289f401e69df15a1ea145411cba9d', '\x01c5653be640569d7a2c7edde773065433b77f630626620413b62113613e2c985cbfec049879966806e35416839c22b7b793c6f93facbfd4f99056ec9ee2db30d14b913b4660122b731903e860c901c7e8b0b22b8644087ea090391b23a5ab95e9545344d4da680a3b3c6cb9cbd1c01ffef8bd2a5003d6f08820f6849500007be353ee8fe797936feb6bbee8441e60c7e36d4bc3aa43996ddaef07691fc7e56d061d81dc6d1677a57e390157a97d7a3c07778b476eb957415f83ae16cb64d308f05de72637698df0c7f469d4ff44531bb89fa05f691b3652d183727cc4d58cd6ef16e2bcf89a45745ed2c249d80318c32ffe1ba24e0fca9f23d0bee9b189deafba3b38a4cd3677dbc0314f8ddcb13153fa8de4c0d8244e1951f8313a1547a3202d69b5cbf0b50a0e0272b18e3e2d0b8be410921c00ce9adb81d6687ead8f6f9150e0d7914b30c8737b30e01310a4d6cac96f745dc4d5683ebefb5d460d88a8456b4935d7eb4b71baa4cdd9706f406d382198a58e08bf443cd13036c8f3e0b970c945beb8e6136c8a3b18d00739c80bfb42657e3bc6ae973cc6e62c231d659f100437df96be990db9841f741bbb03131e070fa7f6cc319024892e6dc58e566d05dd50e3c33280242964572ced98323c537b2f782290640f9c87cd9373b45c0e88a3499f667a38bcd2b6cbfd3de59b17edfdb65e6bcc6bac8e8e54994b53c3f2531fb8315f4c07d12b81450a19a02454feb08b835ed19e4f02252c98ebb3e141485e4015461267c051880e1b7d07cc735f3590dced8e0f33742751ccd43ea9a309c5cc871423e4066bb6661951fbc3688ba9e5a2bdc2da3dca8cc112f9dbb15eb1e37c26b4ea1e637bd87029ef723acf3974745a3881734e69d511ae90da7cd0d08def223f305633a7087d815a633837f913cc70bdde338db16a76811fcb7b0971d85d8ddfc433d8e3a057c86a8cb56969f5d2eba730c67ed32adeb301501fc34dfd4d5e0fd24105f7f7f2abd9af55bcb12a50bb175877a1e339cbe1471af31aa187f926879a784e86ea697de05fbffaafcb7d465d5e714e4b29d341900928d42e72dada1592ec48b011f01e5091040d45f95eaed6983132eaf7d26fd1624ffc627da6fbaf7e87c49b8745aa7fef179b292642bf00ead2a1360501e347171cd1f11d683d3dea346bfcc872d519eadd52a758fbc904b4a052b4e847b2d09734c48b21e284a23b9f81dc6684bb98bc514f28b8d2f7776aea8171f381bc44e9925baa674a57786c4415e1485c78920a70789da445a1f4e50c34e59e92d412e0f0e2e541f680ce5dec2daeb4a69978edd8fd014a48e09851912c347c407b32a24c26c52e1f242ae17c7e10339c7b4ac71eccd8576d49ff5eb8d06be136bf573c274d1c50777ee9a936462c77b56634e61ca65130f1c446835e10c5d8088f16e01837db769d2a8391d81ca9b1df1ce98c495a3ae483e4fb6e5d2c1fb92a66a8eefb50edc7b2732e73552270eb05f9a1f28e5354e224daf4acfba07e7cba2b02a6c24ff70a080e6d9733615eaedf1ac2f17e92f7258f0dd7ff8a2d4a09f0cea50dd6632dda6df67feb3afcd979538499fc9cf3abc963cb2d22009b0ca44f4f7f7b762105f0c07a60ab685fbd68cbdcd5f843638402d1e2b94d342405dde2a9f958009946e238a4bf20af471dce2201a17bf03a05a0669f6e7ca2bb27a88c70b4e99dd9cc130cfda87b8e254794daebfb390b644e428cef65c54786802a0be8d55d8921a6bb34e0cf5cd1818b3f2b1708f5ea7e4ffe17261a30d970b9a468ed48b184cff4b4314d550c0e785abf848f037a96a19430fd7fda5bc2a01c5478b9db00ff8dcddf944b3b82175c889ce08d85b19bef97117ea64844a9dac7ff102a39261008f68651960fc4331c5ff12a5a880a8f2a792bb89655d0737452577f1a119d2392826108152e73161f2a1bfbdff1263a6bda74580d30f23df0dcfe7a73d1a91c8dec1b13b235e16199e8be12fa161e9e3735ccbf2412e462a4b48ee07c95351475122ae2a69820e8d7e9af5830e6c3e38ef658eac74a06c3194aec5b6406db70aca72f1f463e1743d8c0ca3fd8b3f5bbebf4648be5886f6eee9b05945516b60cdffd3d8f3e9dfbc384ac1b6724d8a6844f4f5a8c937dcaf8c1196cb204ca903fb0289a21a4b43350bffa54e12967ce2272d9529d862392f9e5409c3be444852d89f00b72d13e94def9cc709ceffc3e5d465687b3adb29c7f28e1bb6f618b0fc450a9f5945fb8a5c09d69c2bb3b', 1798802694468, 1798788294557, NULL, NULL, NULL, 'ak:cursor:QxAnpIEmYFO77ACKajvJ3VswLDAsMCxmYWxzZSwwXQ', true, 1798773895058, 1798773895058, 1798773895058, 1798773895058, 'complete', NULL, 0, 0, NULL, 0);
INSERT INTO public.occurrences VALUES ('series:01a2cf47-6087-7113-ae04-d7e39526ec18', 32472176400000, 1, 'ak.scheduled_send.v1:ak:scheduled_send:01a2cf47-5f6a-74ae-ae71-f92530af9986', false);
INSERT INTO public.sendlater_version VALUES ('0015');
INSERT INTO public.series VALUES ('series:01a2cf47-6087-7113-ae04-d7e39526ec18', 1, 'send', 'active', NULL, 'daily', 'Etc/UTC', '2999-01-01T09:00:00', NULL, NULL, '\x013897af91b05d2c1ffc9d28e85e05f1ecc51ff9eecae79dfee3fcc504bfba9db7861a45c008c15ff11b85cbc8788365d33b0445d6239333e5851c5f5fff839a7dad83ba92b9fda0e7a8ba29a97772c931c82c4cfb5e5276cbe0e94334d6e138ac18144a61e6e2724a924730a8f90e84d1a111150f429059513ca13e8a0106b9815e883892712ebce39dbe093c2c68ad80244293cd133205494c28bf6dd842618d3110de67a34af7c6df275218f148398ed03feb783d038e0c8999c1072cb0c2b07dda424d9b74884e33493c8bf491cc010860c6f25d660c7647f4e25bbc2ceffee45a4bb70f48339ae5d1d3b669bf5aa2', 32472176400000, 32472176400200, 0, NULL, NULL, NULL);
INSERT INTO public.stations VALUES (1, 'http://127.0.0.1:45163', 'ak:did_core:webvh:z798770bd254b6b77972fd7a8b77a7e4e', 'ak:trust_domain:sandbox.example', 'http://127.0.0.1:45163/_arkret/gate/account', 'oidc,passkey', 0, '{"slots":{"1798773889000":{"1":2},"1798773889500":{"1":2},"1798773890000":{"1":1,"4":1},"1798773891000":{"1":2},"1798773891500":{"1":3},"1798773892000":{"4":1,"1":2},"1798773892500":{"1":3},"1798773893000":{"1":3,"5":2},"1798773893500":{"1":1,"2":2},"1798773894000":{"1":1,"2":7,"3":2},"1798773894500":{"1":1,"4":1,"5":1,"2":5},"1798773897000":{"5":1,"4":1},"1798773895000":{"1":1,"5":1},"1798773897500":{"5":1}},"demand":{"counted_at":1798773894524},"learner":{"accepted":36},"advertised":{"requests":300,"window":60000}}', 0, NULL, NULL, NULL);
INSERT INTO public.waits VALUES (8, 'temporarily_unavailable', 1798773893894, 1798773893894, 1);
INSERT INTO public.waits VALUES (10, 'connection_lost', 1798773893894, 1798773893894, 1);
SELECT pg_catalog.setval('public.audit_pk_seq', 12, true);
SELECT pg_catalog.setval('public.deliveries_pk_seq', 16, true);
SELECT pg_catalog.setval('public.draft_copies_pk_seq', 2, true);
SELECT pg_catalog.setval('public.events_pk_seq', 9, true);
SELECT pg_catalog.setval('public.holders_id_seq', 2, true);
SELECT pg_catalog.setval('public.removals_pk_seq', 1, false);
SELECT pg_catalog.setval('public.stations_id_seq', 1, true);
ALTER TABLE ONLY public.attempts
    ADD CONSTRAINT attempts_pkey PRIMARY KEY (delivery_pk, number);
ALTER TABLE ONLY public.audit
    ADD CONSTRAINT audit_pkey PRIMARY KEY (pk);
ALTER TABLE ONLY public.console_sessions
    ADD CONSTRAINT console_sessions_pkey PRIMARY KEY (secret_hash);
ALTER TABLE ONLY public.deliveries
    ADD CONSTRAINT deliveries_id UNIQUE (holder_id, id);
ALTER TABLE ONLY public.deliveries
    ADD CONSTRAINT deliveries_pkey PRIMARY KEY (pk);
ALTER TABLE ONLY public.delivery_counts
    ADD CONSTRAINT delivery_counts_pkey PRIMARY KEY (minute, kind, state);
ALTER TABLE ONLY public.directories
    ADD CONSTRAINT directories_pkey PRIMARY KEY (holder_id);
ALTER TABLE ONLY public.draft_copies
    ADD CONSTRAINT draft_copies_pkey PRIMARY KEY (pk);
ALTER TABLE ONLY public.duties
    ADD CONSTRAINT duties_pkey PRIMARY KEY (holder_id, duty);
ALTER TABLE ONLY public.entries
    ADD CONSTRAINT entries_pkey PRIMARY KEY (holder_id, key);
ALTER TABLE ONLY public.event_batches
    ADD CONSTRAINT event_batches_pkey PRIMARY KEY (last_number);
ALTER TABLE ONLY public.events
    ADD CONSTRAINT events_pkey PRIMARY KEY (pk);
ALTER TABLE ONLY public.fleet
    ADD CONSTRAINT fleet_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.heartbeats
    ADD CONSTRAINT heartbeats_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.holders
    ADD CONSTRAINT holders_account UNIQUE (station_id, principal_id);
ALTER TABLE ONLY public.holders
    ADD CONSTRAINT holders_name UNIQUE (name);
ALTER TABLE ONLY public.holders
    ADD CONSTRAINT holders_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.key_packages
    ADD CONSTRAINT key_packages_pkey PRIMARY KEY (holder_id, ref);
ALTER TABLE ONLY public.mls_groups
    ADD CONSTRAINT mls_groups_pkey PRIMARY KEY (holder_id, label);
ALTER TABLE ONLY public.occurrences
    ADD CONSTRAINT occurrences_pkey PRIMARY KEY (series_id, at);
ALTER TABLE ONLY public.removals
    ADD CONSTRAINT removals_pkey PRIMARY KEY (pk);
ALTER TABLE ONLY public.root_backups
    ADD CONSTRAINT root_backups_pkey PRIMARY KEY (holder_id, label);
ALTER TABLE ONLY public.sendlater_version
    ADD CONSTRAINT sendlater_version_pkc PRIMARY KEY (version_num);
ALTER TABLE ONLY public.series
    ADD CONSTRAINT series_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.stations
    ADD CONSTRAINT stations_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.stations
    ADD CONSTRAINT stations_url UNIQUE (url);
ALTER TABLE ONLY public.subscriptions
    ADD CONSTRAINT subscriptions_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.superseded_events
    ADD CONSTRAINT superseded_events_pkey PRIMARY KEY (delivery_pk, last_attempt);
ALTER TABLE ONLY public.sync_gaps
    ADD CONSTRAINT sync_gaps_pkey PRIMARY KEY (holder_id, began_at);
ALTER TABLE ONLY public.tokens
    ADD CONSTRAINT tokens_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.tokens
    ADD CONSTRAINT tokens_secret UNIQUE (secret_hash);
ALTER TABLE ONLY public.waits
    ADD CONSTRAINT waits_pkey PRIMARY KEY (delivery_pk, reason);
ALTER TABLE ONLY public.welcomes
    ADD CONSTRAINT welcomes_pkey PRIMARY KEY (holder_id, label);
CREATE INDEX audit_holder ON public.audit USING btree (holder_id, pk);
CREATE INDEX deliveries_by_holder ON public.deliveries USING btree (((- holder_id)), ((- due_at)), ((- pk)));
CREATE INDEX deliveries_by_id_ending ON public.deliveries USING btree (reverse("right"(id, 8)));
CREATE INDEX deliveries_by_reason ON public.deliveries USING btree (reason, ((- due_at)), ((- pk))) WHERE (reason IS NOT NULL);
CREATE INDEX deliveries_by_state ON public.deliveries USING btree ((((state || ' '::text) || kind)), ((- due_at)), ((- pk)));
CREATE INDEX deliveries_due ON public.deliveries USING btree (due_at, pk);
CREATE INDEX deliveries_entry ON public.deliveries USING btree (entry_key);
CREATE INDEX deliveries_lane ON public.deliveries USING btree (lane, due_at, id) WHERE (finished_at IS NULL);
CREATE INDEX deliveries_prunable ON public.deliveries USING btree (pruned, finished_at) WHERE ((finished_at IS NOT NULL) AND (pruned < 2));
CREATE INDEX deliveries_put_off ON public.deliveries USING btree (holder_id) WHERE ((finished_at IS NULL) AND ((wake_at > due_at) OR (kind = 'notice'::text) OR (held_until > 0) OR (scope_due_at > due_at) OR ((scope IS NULL) AND (scope_due_at IS NOT NULL))));
CREATE INDEX deliveries_retiring ON public.deliveries USING btree (holder_id, retire_at) WHERE (retire_at IS NOT NULL);
CREATE INDEX deliveries_scope_due ON public.deliveries USING btree (holder_id, scope_due_at) WHERE (scope_due_at IS NOT NULL);
CREATE INDEX deliveries_uncounted ON public.deliveries USING btree (pk) WHERE uncounted;
CREATE INDEX deliveries_waking ON public.deliveries USING btree (holder_id, duty, wake_at, due_at, id) WHERE (finished_at IS NULL);
CREATE INDEX draft_copies_expiry ON public.draft_copies USING btree (expires_at);
CREATE INDEX draft_copies_key ON public.draft_copies USING btree (holder_id, key);
CREATE INDEX duties_due ON public.duties USING btree (duty, due_at, holder_id) WHERE (due_at IS NOT NULL);
CREATE INDEX duties_kept ON public.duties USING btree (kept_by) WHERE (kept_by IS NOT NULL);
CREATE INDEX entries_deleted ON public.entries USING btree (deleted_at) WHERE (deleted_at IS NOT NULL);
CREATE INDEX entries_doubted ON public.entries USING btree (holder_id) WHERE doubted;
CREATE INDEX entries_present ON public.entries USING btree (holder_id, status) WHERE (status <> 'deleted'::text);
CREATE INDEX entries_snoozing ON public.entries USING btree (lane) WHERE (lane IS NOT NULL);
CREATE INDEX events_holder ON public.events USING btree (holder_id, number);
CREATE UNIQUE INDEX events_number ON public.events USING btree (number) WHERE (number IS NOT NULL);
CREATE INDEX events_unnumbered ON public.events USING btree (pk) WHERE (number IS NULL);
CREATE INDEX key_packages_expiry ON public.key_packages USING btree (expires_at);
CREATE INDEX mls_groups_in_trouble ON public.mls_groups USING btree (since) WHERE (standing <> 'joined'::text);
CREATE INDEX series_waking ON public.series USING btree (holder_id, wake_at);
CREATE INDEX subscriptions_holder ON public.subscriptions USING btree (holder_id);
CREATE INDEX subscriptions_owed ON public.subscriptions USING btree (due_at) WHERE ((NOT disabled) AND ((owed_through > tried_through) OR (refused_since IS NOT NULL)));
CREATE INDEX sync_gaps_ended ON public.sync_gaps USING btree (ended_at);
CREATE INDEX welcomes_received ON public.welcomes USING btree (received_at);
CREATE TRIGGER count_deleted AFTER DELETE ON public.deliveries REFERENCING OLD TABLE AS changed FOR EACH STATEMENT EXECUTE FUNCTION public.count_deleted();
CREATE TRIGGER count_inserted AFTER INSERT ON public.deliveries REFERENCING NEW TABLE AS changed FOR EACH STATEMENT EXECUTE FUNCTION public.count_inserted();
CREATE TRIGGER count_updated AFTER UPDATE OF state, due_at, kind ON public.deliveries FOR EACH ROW WHEN (((new.kind <> old.kind) OR ((COALESCE(new.finished_at, old.finished_at) IS NOT NULL) AND ((new.state <> old.state) OR (new.due_at <> old.due_at))))) EXECUTE FUNCTION public.count_updated();
CREATE TRIGGER ending_is_an_event AFTER UPDATE OF state ON public.deliveries FOR EACH ROW WHEN (((new.finished_at IS NOT NULL) AND (new.state <> old.state))) EXECUTE FUNCTION public.write_event();
CREATE TRIGGER frozen_stays_frozen BEFORE UPDATE ON public.deliveries FOR EACH ROW WHEN ((((old.state = 'sent'::text) AND (new.state <> 'sent'::text)) OR ((old.frozen_at IS NOT NULL) AND ((new.state = 'scheduled'::text) OR (new.id <> old.id) OR (new.holder_id <> old.holder_id) OR (new.revision <> old.revision) OR (new.frozen_at IS DISTINCT FROM old.frozen_at) OR ((new.plan IS DISTINCT FROM old.plan) AND ((new.plan IS NOT NULL) OR (new.finished_at IS NULL))) OR (new.superseded AND (new.attempt_open OR new.may_have_landed OR (new.state = 'sent'::text))) OR
        CASE
            WHEN (old.superseded AND (NOT new.superseded)) THEN ((new.state <> 'sent'::text) AND (NOT COALESCE((new.event_id <> old.event_id), false)))
            ELSE ((new.event_id IS DISTINCT FROM old.event_id) OR (new.message_id IS DISTINCT FROM old.message_id) OR (new.digest IS DISTINCT FROM old.digest) OR ((new.body IS DISTINCT FROM old.body) AND ((new.body IS NOT NULL) OR (old.finished_at IS NULL) OR (new.finished_at IS NULL))))
        END)))) EXECUTE FUNCTION public.refuse_frozen_change();
CREATE TRIGGER record_stays BEFORE UPDATE ON public.superseded_events FOR EACH ROW WHEN (((new.delivery_pk <> old.delivery_pk) OR (new.last_attempt <> old.last_attempt) OR (new.event_id <> old.event_id) OR (new.digest <> old.digest) OR (new.reason <> old.reason) OR (new.closed_at <> old.closed_at) OR ((new.body IS NOT NULL) AND (new.body IS DISTINCT FROM old.body)))) EXECUTE FUNCTION public.refuse_frozen_change();
CREATE TRIGGER superseded_is_on_record BEFORE UPDATE OF superseded ON public.deliveries FOR EACH ROW WHEN ((new.superseded AND (NOT old.superseded))) EXECUTE FUNCTION public.require_superseded_record();
ALTER TABLE ONLY public.attempts
    ADD CONSTRAINT attempts_delivery_pk_fkey FOREIGN KEY (delivery_pk) REFERENCES public.deliveries(pk) ON DELETE CASCADE;
ALTER TABLE ONLY public.audit
    ADD CONSTRAINT audit_holder_id_fkey FOREIGN KEY (holder_id) REFERENCES public.holders(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.console_sessions
    ADD CONSTRAINT console_sessions_token_id_fkey FOREIGN KEY (token_id) REFERENCES public.tokens(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.deliveries
    ADD CONSTRAINT deliveries_holder_id_fkey FOREIGN KEY (holder_id) REFERENCES public.holders(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.directories
    ADD CONSTRAINT directories_holder_id_fkey FOREIGN KEY (holder_id) REFERENCES public.holders(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.draft_copies
    ADD CONSTRAINT draft_copies_holder_id_fkey FOREIGN KEY (holder_id) REFERENCES public.holders(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.duties
    ADD CONSTRAINT duties_holder_id_fkey FOREIGN KEY (holder_id) REFERENCES public.holders(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.entries
    ADD CONSTRAINT entries_holder_id_fkey FOREIGN KEY (holder_id) REFERENCES public.holders(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.holders
    ADD CONSTRAINT holders_station_id_fkey FOREIGN KEY (station_id) REFERENCES public.stations(id);
ALTER TABLE ONLY public.key_packages
    ADD CONSTRAINT key_packages_holder_id_fkey FOREIGN KEY (holder_id) REFERENCES public.holders(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.mls_groups
    ADD CONSTRAINT mls_groups_holder_id_fkey FOREIGN KEY (holder_id) REFERENCES public.holders(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.occurrences
    ADD CONSTRAINT occurrences_series_id_fkey FOREIGN KEY (series_id) REFERENCES public.series(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.root_backups
    ADD CONSTRAINT root_backups_holder_id_label_fkey FOREIGN KEY (holder_id, label) REFERENCES public.mls_groups(holder_id, label) ON DELETE CASCADE;
ALTER TABLE ONLY public.series
    ADD CONSTRAINT series_holder_id_fkey FOREIGN KEY (holder_id) REFERENCES public.holders(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.subscriptions
    ADD CONSTRAINT subscriptions_holder_id_fkey FOREIGN KEY (holder_id) REFERENCES public.holders(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.superseded_events
    ADD CONSTRAINT superseded_events_delivery_pk_fkey FOREIGN KEY (delivery_pk) REFERENCES public.deliveries(pk) ON DELETE CASCADE;
ALTER TABLE ONLY public.sync_gaps
    ADD CONSTRAINT sync_gaps_holder_id_fkey FOREIGN KEY (holder_id) REFERENCES public.holders(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.tokens
    ADD CONSTRAINT tokens_holder_id_fkey FOREIGN KEY (holder_id) REFERENCES public.holders(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.waits
    ADD CONSTRAINT waits_delivery_pk_fkey FOREIGN KEY (delivery_pk) REFERENCES public.deliveries(pk) ON DELETE CASCADE;
ALTER TABLE ONLY public.welcomes
    ADD CONSTRAINT welcomes_holder_id_fkey FOREIGN KEY (holder_id) REFERENCES public.holders(id) ON DELETE CASCADE;
