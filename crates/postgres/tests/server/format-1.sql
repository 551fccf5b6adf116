-- Format 1, as the released code (commit 1326bfd) wrote it on PostgreSQL 15. Do not edit it.
--
-- This is `pg_dump --inserts --no-owner`, without the lines that only psql reads. It empties the
-- `search_path` of the session that loads it.
--
-- Replica web-1 ran for 7 s and died in two runs. All its jobs were then down for 7 s, while web-3,
-- with a lease of a day, claimed two others and died too. Last, web-2 took up web-1's jobs and two
-- more for 7 s, and ended with `shutdown_now`, at 2027-01-08 05:36:08 UTC.
--
-- job              schedule                                state
-- periodic         every(2 s)                              7 succeeded, 3 missed
-- skipping         every(2 s), MissedTicks::Skip           6 succeeded, 4 missed
-- fixed-delay      fixed_delay(4 s)                        3 succeeded
-- failing          every(4 s)                              4 failed, 1 missed
-- three-times      every(1 s).times(3)                     3 succeeded, so finished
-- cron             cron("*/3 * * * * *", "UTC")            5 succeeded, 2 missed
-- nightly          cron("30 2 * * *", "Europe/Berlin")     1 succeeded, by `run_now`
-- yearly           cron("0 0 1 1 *", "UTC")                no run
-- once-after       once_after(1 s)                         succeeded
-- once-at          once_at(Unix time 1700000000)           succeeded
-- once-in-2100     once_at(Unix time 4102444800)           no run
-- failed-once      once_after(1 s)                         failed
-- cancelled        once_after(1 s)                         cancelled
-- cancelled-rerun  once_after(1 s).rerun_if_interrupted(1) cancelled, and owed a rerun
-- lost             once_after(1 s)                         lost
-- lost-then-rerun  once_after(1 s).rerun_if_interrupted(1) lost, and then succeeded
-- leased           every(1 s)                              leased until 2027-01-09 05:35:55 UTC
-- leased-rerun     once_after(1 s).rerun_if_interrupted(1) likewise
--
-- Seven more are once_after(1 s) and have succeeded. Their names are between the brackets:
-- [it's'); DROP TABLE steadypool_jobs; --] [夜間 größe 🌙] [back\slash "quoted" 100%_{a,b}]
-- [billing/invoices:eu] [ padded ] [NULL], and 200 times the letter x.

--
-- PostgreSQL database dump
--

SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;

SET default_tablespace = '';

SET default_table_access_method = heap;

--
-- Name: steadypool_format; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.steadypool_format (
    version integer
);

--
-- Name: steadypool_jobs; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.steadypool_jobs (
    name text NOT NULL,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    version bigint DEFAULT 0 NOT NULL,
    through timestamp with time zone DEFAULT now() NOT NULL,
    next_due timestamp with time zone,
    runs bigint DEFAULT 0 NOT NULL,
    missed bigint DEFAULT 0 NOT NULL,
    last_success timestamp with time zone,
    number bigint DEFAULT 0 NOT NULL,
    token bigint,
    replica text,
    claimant bigint,
    scheduled_at timestamp with time zone,
    reruns bigint,
    started_at timestamp with time zone,
    ends_at timestamp with time zone,
    outcome text,
    message text
)
WITH (fillfactor='40');

--
-- Name: steadypool_runs; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.steadypool_runs (
    job text NOT NULL,
    number bigint NOT NULL,
    token bigint NOT NULL,
    replica text NOT NULL,
    scheduled_at timestamp with time zone NOT NULL,
    started_at timestamp with time zone NOT NULL,
    ended_at timestamp with time zone NOT NULL,
    outcome text NOT NULL,
    message text
);

--
-- Data for Name: steadypool_format; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.steadypool_format VALUES (1);

--
-- Data for Name: steadypool_jobs; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.steadypool_jobs VALUES ('failing', '2027-01-08 05:35:47.157751+00', 1799386564002448, '2027-01-08 05:36:04+00', '2027-01-08 05:36:08+00', 4, 1, NULL, 4, 1799386564002447, 'web-2', 915195060450041819, '2027-01-08 05:36:04+00', 0, '2027-01-08 05:36:04.002447+00', '2027-01-08 05:36:04.006208+00', 'failed', 'returned an error: can''t reach "mail":\n\tno route ✉');
INSERT INTO public.steadypool_jobs VALUES ('fixed-delay', '2027-01-08 05:35:47.13837+00', 1799386565159631, '2027-01-08 05:36:05.150373+00', NULL, 3, 0, '2027-01-08 05:36:05.161292+00', 3, 1799386565159630, 'web-2', -6582831737238023392, '2027-01-08 05:36:05.150373+00', 0, '2027-01-08 05:36:05.15963+00', '2027-01-08 05:36:05.161292+00', 'succeeded', NULL);
INSERT INTO public.steadypool_jobs VALUES ('once-in-2100', '2027-01-08 05:35:47.157751+00', 0, '2027-01-08 05:35:47.157751+00', NULL, 0, 0, NULL, 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.steadypool_jobs VALUES ('nightly', '2027-01-08 05:35:47.157751+00', 1799386547176420, '2027-01-08 05:35:47.157751+00', '2027-01-09 01:30:00+00', 0, 0, '2027-01-08 05:35:47.16851+00', 1, 1799386547162592, 'web-1', 5232782869421551096, '2027-01-08 05:35:47.158389+00', 0, '2027-01-08 05:35:47.162592+00', '2027-01-08 05:35:47.16851+00', 'succeeded', NULL);
INSERT INTO public.steadypool_jobs VALUES ('three-times', '2027-01-08 05:35:47.157751+00', 1799386550002661, '2027-01-08 05:35:50+00', '2027-01-08 05:35:51+00', 3, 0, '2027-01-08 05:35:50.006849+00', 3, 1799386550002660, 'web-1', 8509344329371537462, '2027-01-08 05:35:50+00', 0, '2027-01-08 05:35:50.00266+00', '2027-01-08 05:35:50.006849+00', 'succeeded', NULL);
INSERT INTO public.steadypool_jobs VALUES ('yearly', '2027-01-08 05:35:47.157751+00', 1799386547162592, '2027-01-08 05:35:47.157751+00', '2028-01-01 00:00:00+00', 0, 0, NULL, 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.steadypool_jobs VALUES ('once-after', '2027-01-08 05:35:47.157751+00', 1799386548164352, '2027-01-08 05:35:48.157751+00', NULL, 1, 0, '2027-01-08 05:35:48.171613+00', 1, 1799386548164351, 'web-1', -7300795450389743141, '2027-01-08 05:35:48.157751+00', 0, '2027-01-08 05:35:48.164351+00', '2027-01-08 05:35:48.171613+00', 'succeeded', NULL);
INSERT INTO public.steadypool_jobs VALUES ('once-at', '2027-01-08 05:35:47.157751+00', 1799386547162593, '2027-01-08 05:35:47.157751+00', NULL, 1, 0, '2027-01-08 05:35:47.16851+00', 1, 1799386547162592, 'web-1', -3503415377180979351, '2023-11-14 22:13:20+00', 0, '2027-01-08 05:35:47.162592+00', '2027-01-08 05:35:47.16851+00', 'succeeded', NULL);
INSERT INTO public.steadypool_jobs VALUES ('lost-then-rerun', '2027-01-08 05:35:47.157751+00', 1799386561151364, '2027-01-08 05:35:48.157751+00', NULL, 1, 0, '2027-01-08 05:36:01.159034+00', 2, 1799386561151363, 'web-2', 4884865840743218903, '2027-01-08 05:35:48.157751+00', 1, '2027-01-08 05:36:01.151363+00', '2027-01-08 05:36:01.159034+00', 'succeeded', NULL);
INSERT INTO public.steadypool_jobs VALUES (' padded ', '2027-01-08 05:35:47.157751+00', 1799386548172426, '2027-01-08 05:35:48.157751+00', NULL, 1, 0, '2027-01-08 05:35:48.188827+00', 1, 1799386548172425, 'web-1', -3522923852388197815, '2027-01-08 05:35:48.157751+00', 0, '2027-01-08 05:35:48.172425+00', '2027-01-08 05:35:48.188827+00', 'succeeded', NULL);
INSERT INTO public.steadypool_jobs VALUES ('NULL', '2027-01-08 05:35:47.157751+00', 1799386548172426, '2027-01-08 05:35:48.157751+00', NULL, 1, 0, '2027-01-08 05:35:48.188827+00', 1, 1799386548172425, 'web-1', -8294960774098442532, '2027-01-08 05:35:48.157751+00', 0, '2027-01-08 05:35:48.172425+00', '2027-01-08 05:35:48.188827+00', 'succeeded', NULL);
INSERT INTO public.steadypool_jobs VALUES ('skipping', '2027-01-08 05:35:47.13837+00', 1799386566004410, '2027-01-08 05:36:06+00', '2027-01-08 05:36:08+00', 6, 4, '2027-01-08 05:36:06.008125+00', 6, 1799386566004409, 'web-2', -1067208509174203676, '2027-01-08 05:36:06+00', 0, '2027-01-08 05:36:06.004409+00', '2027-01-08 05:36:06.008125+00', 'succeeded', NULL);
INSERT INTO public.steadypool_jobs VALUES ('xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx', '2027-01-08 05:35:47.157751+00', 1799386548172426, '2027-01-08 05:35:48.157751+00', NULL, 1, 0, '2027-01-08 05:35:48.188827+00', 1, 1799386548172425, 'web-1', 8729834892347100288, '2027-01-08 05:35:48.157751+00', 0, '2027-01-08 05:35:48.172425+00', '2027-01-08 05:35:48.188827+00', 'succeeded', NULL);
INSERT INTO public.steadypool_jobs VALUES ('cron', '2027-01-08 05:35:47.13837+00', 1799386566004410, '2027-01-08 05:36:06+00', '2027-01-08 05:36:09+00', 5, 2, '2027-01-08 05:36:06.008125+00', 5, 1799386566004409, 'web-2', 6487868840724189025, '2027-01-08 05:36:06+00', 0, '2027-01-08 05:36:06.004409+00', '2027-01-08 05:36:06.008125+00', 'succeeded', NULL);
INSERT INTO public.steadypool_jobs VALUES ('lost', '2027-01-08 05:35:47.157751+00', 1799386561151363, '2027-01-08 05:35:48.157751+00', NULL, 1, 0, NULL, 1, 1799386548172425, 'web-1', 3587437806613615737, '2027-01-08 05:35:48.157751+00', 0, '2027-01-08 05:35:48.172425+00', '2027-01-08 05:35:56.15734+00', 'lost', NULL);
INSERT INTO public.steadypool_jobs VALUES ('periodic', '2027-01-08 05:35:47.13837+00', 1799386566006505, '2027-01-08 05:36:06+00', '2027-01-08 05:36:08+00', 7, 3, '2027-01-08 05:36:06.008125+00', 7, 1799386566006504, 'web-2', 8660558011337985910, '2027-01-08 05:36:06+00', 0, '2027-01-08 05:36:06.006504+00', '2027-01-08 05:36:06.008125+00', 'succeeded', NULL);
INSERT INTO public.steadypool_jobs VALUES ('failed-once', '2027-01-08 05:35:47.157751+00', 1799386548172426, '2027-01-08 05:35:48.157751+00', NULL, 1, 0, NULL, 1, 1799386548172425, 'web-1', 5544222755830114387, '2027-01-08 05:35:48.157751+00', 0, '2027-01-08 05:35:48.172425+00', '2027-01-08 05:35:48.188827+00', 'failed', 'returned an error: disk full');
INSERT INTO public.steadypool_jobs VALUES ('it''s''); DROP TABLE steadypool_jobs; --', '2027-01-08 05:35:47.157751+00', 1799386548172426, '2027-01-08 05:35:48.157751+00', NULL, 1, 0, '2027-01-08 05:35:48.182384+00', 1, 1799386548172425, 'web-1', 8231065269547689757, '2027-01-08 05:35:48.157751+00', 0, '2027-01-08 05:35:48.172425+00', '2027-01-08 05:35:48.182384+00', 'succeeded', NULL);
INSERT INTO public.steadypool_jobs VALUES ('夜間 größe 🌙', '2027-01-08 05:35:47.157751+00', 1799386548172426, '2027-01-08 05:35:48.157751+00', NULL, 1, 0, '2027-01-08 05:35:48.182384+00', 1, 1799386548172425, 'web-1', -4986558461344168298, '2027-01-08 05:35:48.157751+00', 0, '2027-01-08 05:35:48.172425+00', '2027-01-08 05:35:48.182384+00', 'succeeded', NULL);
INSERT INTO public.steadypool_jobs VALUES ('back\slash "quoted" 100%_{a,b}', '2027-01-08 05:35:47.157751+00', 1799386548172426, '2027-01-08 05:35:48.157751+00', NULL, 1, 0, '2027-01-08 05:35:48.182384+00', 1, 1799386548172425, 'web-1', 4275716716427924014, '2027-01-08 05:35:48.157751+00', 0, '2027-01-08 05:35:48.172425+00', '2027-01-08 05:35:48.182384+00', 'succeeded', NULL);
INSERT INTO public.steadypool_jobs VALUES ('billing/invoices:eu', '2027-01-08 05:35:47.157751+00', 1799386548172426, '2027-01-08 05:35:48.157751+00', NULL, 1, 0, '2027-01-08 05:35:48.182384+00', 1, 1799386548172425, 'web-1', 5237529977004961287, '2027-01-08 05:35:48.157751+00', 0, '2027-01-08 05:35:48.172425+00', '2027-01-08 05:35:48.182384+00', 'succeeded', NULL);
INSERT INTO public.steadypool_jobs VALUES ('leased', '2027-01-08 05:35:54.138372+00', 1799386555002666, '2027-01-08 05:35:55+00', '2027-01-08 05:35:56+00', 1, 0, NULL, 1, 1799386555002666, 'web-3', 2271177501033808791, '2027-01-08 05:35:55+00', 0, '2027-01-08 05:35:55.002666+00', '2027-01-09 05:35:55.002666+00', 'running', NULL);
INSERT INTO public.steadypool_jobs VALUES ('leased-rerun', '2027-01-08 05:35:54.138372+00', 1799386555143801, '2027-01-08 05:35:55.138372+00', NULL, 1, 0, NULL, 1, 1799386555143801, 'web-3', -2972708920322881979, '2027-01-08 05:35:55.138372+00', 0, '2027-01-08 05:35:55.143801+00', '2027-01-09 05:35:55.143801+00', 'running', NULL);
INSERT INTO public.steadypool_jobs VALUES ('cancelled-rerun', '2027-01-08 05:36:01.147227+00', 1799386562154362, '2027-01-08 05:36:02.147227+00', NULL, 1, 0, NULL, 1, 1799386562154361, 'web-2', 1838433488273933491, '2027-01-08 05:36:02.147227+00', 0, '2027-01-08 05:36:02.154361+00', '2027-01-08 05:36:07.996572+00', 'cancelled', NULL);
INSERT INTO public.steadypool_jobs VALUES ('cancelled', '2027-01-08 05:36:01.147227+00', 1799386562150690, '2027-01-08 05:36:02.147227+00', NULL, 1, 0, NULL, 1, 1799386562150689, 'web-2', -7609462857082613208, '2027-01-08 05:36:02.147227+00', 0, '2027-01-08 05:36:02.150689+00', '2027-01-08 05:36:07.996572+00', 'cancelled', NULL);

--
-- Data for Name: steadypool_runs; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.steadypool_runs VALUES ('nightly', 1, 1799386547162592, 'web-1', '2027-01-08 05:35:47.158389+00', '2027-01-08 05:35:47.162592+00', '2027-01-08 05:35:47.16851+00', 'succeeded', NULL);
INSERT INTO public.steadypool_runs VALUES ('once-at', 1, 1799386547162592, 'web-1', '2023-11-14 22:13:20+00', '2027-01-08 05:35:47.162592+00', '2027-01-08 05:35:47.16851+00', 'succeeded', NULL);
INSERT INTO public.steadypool_runs VALUES ('periodic', 1, 1799386548004406, 'web-1', '2027-01-08 05:35:48+00', '2027-01-08 05:35:48.004406+00', '2027-01-08 05:35:48.014668+00', 'succeeded', NULL);
INSERT INTO public.steadypool_runs VALUES ('skipping', 1, 1799386548008676, 'web-1', '2027-01-08 05:35:48+00', '2027-01-08 05:35:48.008676+00', '2027-01-08 05:35:48.019198+00', 'succeeded', NULL);
INSERT INTO public.steadypool_runs VALUES ('cron', 1, 1799386548008676, 'web-1', '2027-01-08 05:35:48+00', '2027-01-08 05:35:48.008676+00', '2027-01-08 05:35:48.019198+00', 'succeeded', NULL);
INSERT INTO public.steadypool_runs VALUES ('three-times', 1, 1799386548008676, 'web-1', '2027-01-08 05:35:48+00', '2027-01-08 05:35:48.008676+00', '2027-01-08 05:35:48.019198+00', 'succeeded', NULL);
INSERT INTO public.steadypool_runs VALUES ('failing', 1, 1799386548008676, 'web-1', '2027-01-08 05:35:48+00', '2027-01-08 05:35:48.008676+00', '2027-01-08 05:35:48.019198+00', 'failed', 'returned an error: can''t reach "mail":\n\tno route ✉');
INSERT INTO public.steadypool_runs VALUES ('once-after', 1, 1799386548164351, 'web-1', '2027-01-08 05:35:48.157751+00', '2027-01-08 05:35:48.164351+00', '2027-01-08 05:35:48.171613+00', 'succeeded', NULL);
INSERT INTO public.steadypool_runs VALUES ('it''s''); DROP TABLE steadypool_jobs; --', 1, 1799386548172425, 'web-1', '2027-01-08 05:35:48.157751+00', '2027-01-08 05:35:48.172425+00', '2027-01-08 05:35:48.182384+00', 'succeeded', NULL);
INSERT INTO public.steadypool_runs VALUES ('夜間 größe 🌙', 1, 1799386548172425, 'web-1', '2027-01-08 05:35:48.157751+00', '2027-01-08 05:35:48.172425+00', '2027-01-08 05:35:48.182384+00', 'succeeded', NULL);
INSERT INTO public.steadypool_runs VALUES ('back\slash "quoted" 100%_{a,b}', 1, 1799386548172425, 'web-1', '2027-01-08 05:35:48.157751+00', '2027-01-08 05:35:48.172425+00', '2027-01-08 05:35:48.182384+00', 'succeeded', NULL);
INSERT INTO public.steadypool_runs VALUES ('billing/invoices:eu', 1, 1799386548172425, 'web-1', '2027-01-08 05:35:48.157751+00', '2027-01-08 05:35:48.172425+00', '2027-01-08 05:35:48.182384+00', 'succeeded', NULL);
INSERT INTO public.steadypool_runs VALUES (' padded ', 1, 1799386548172425, 'web-1', '2027-01-08 05:35:48.157751+00', '2027-01-08 05:35:48.172425+00', '2027-01-08 05:35:48.188827+00', 'succeeded', NULL);
INSERT INTO public.steadypool_runs VALUES ('NULL', 1, 1799386548172425, 'web-1', '2027-01-08 05:35:48.157751+00', '2027-01-08 05:35:48.172425+00', '2027-01-08 05:35:48.188827+00', 'succeeded', NULL);
INSERT INTO public.steadypool_runs VALUES ('xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx', 1, 1799386548172425, 'web-1', '2027-01-08 05:35:48.157751+00', '2027-01-08 05:35:48.172425+00', '2027-01-08 05:35:48.188827+00', 'succeeded', NULL);
INSERT INTO public.steadypool_runs VALUES ('failed-once', 1, 1799386548172425, 'web-1', '2027-01-08 05:35:48.157751+00', '2027-01-08 05:35:48.172425+00', '2027-01-08 05:35:48.188827+00', 'failed', 'returned an error: disk full');
INSERT INTO public.steadypool_runs VALUES ('three-times', 2, 1799386549002089, 'web-1', '2027-01-08 05:35:49+00', '2027-01-08 05:35:49.002089+00', '2027-01-08 05:35:49.011881+00', 'succeeded', NULL);
INSERT INTO public.steadypool_runs VALUES ('skipping', 2, 1799386550002660, 'web-1', '2027-01-08 05:35:50+00', '2027-01-08 05:35:50.00266+00', '2027-01-08 05:35:50.006849+00', 'succeeded', NULL);
INSERT INTO public.steadypool_runs VALUES ('periodic', 2, 1799386550002660, 'web-1', '2027-01-08 05:35:50+00', '2027-01-08 05:35:50.00266+00', '2027-01-08 05:35:50.006849+00', 'succeeded', NULL);
INSERT INTO public.steadypool_runs VALUES ('three-times', 3, 1799386550002660, 'web-1', '2027-01-08 05:35:50+00', '2027-01-08 05:35:50.00266+00', '2027-01-08 05:35:50.006849+00', 'succeeded', NULL);
INSERT INTO public.steadypool_runs VALUES ('cron', 2, 1799386551008363, 'web-1', '2027-01-08 05:35:51+00', '2027-01-08 05:35:51.008363+00', '2027-01-08 05:35:51.010289+00', 'succeeded', NULL);
INSERT INTO public.steadypool_runs VALUES ('fixed-delay', 1, 1799386551142353, 'web-1', '2027-01-08 05:35:51.13837+00', '2027-01-08 05:35:51.142353+00', '2027-01-08 05:35:51.144343+00', 'succeeded', NULL);
INSERT INTO public.steadypool_runs VALUES ('skipping', 3, 1799386552006365, 'web-1', '2027-01-08 05:35:52+00', '2027-01-08 05:35:52.006365+00', '2027-01-08 05:35:52.019402+00', 'succeeded', NULL);
INSERT INTO public.steadypool_runs VALUES ('periodic', 3, 1799386552010939, 'web-1', '2027-01-08 05:35:52+00', '2027-01-08 05:35:52.010939+00', '2027-01-08 05:35:52.023915+00', 'succeeded', NULL);
INSERT INTO public.steadypool_runs VALUES ('failing', 2, 1799386552010939, 'web-1', '2027-01-08 05:35:52+00', '2027-01-08 05:35:52.010939+00', '2027-01-08 05:35:52.023915+00', 'failed', 'returned an error: can''t reach "mail":\n\tno route ✉');
INSERT INTO public.steadypool_runs VALUES ('periodic', 4, 1799386561138360, 'web-2', '2027-01-08 05:36:00+00', '2027-01-08 05:36:01.13836+00', '2027-01-08 05:36:01.150373+00', 'succeeded', NULL);
INSERT INTO public.steadypool_runs VALUES ('fixed-delay', 2, 1799386561138360, 'web-2', '2027-01-08 05:35:55.144343+00', '2027-01-08 05:36:01.13836+00', '2027-01-08 05:36:01.150373+00', 'succeeded', NULL);
INSERT INTO public.steadypool_runs VALUES ('cron', 3, 1799386561138360, 'web-2', '2027-01-08 05:36:00+00', '2027-01-08 05:36:01.13836+00', '2027-01-08 05:36:01.150373+00', 'succeeded', NULL);
INSERT INTO public.steadypool_runs VALUES ('lost', 1, 1799386548172425, 'web-1', '2027-01-08 05:35:48.157751+00', '2027-01-08 05:35:48.172425+00', '2027-01-08 05:35:56.15734+00', 'lost', 'found by web-2');
INSERT INTO public.steadypool_runs VALUES ('lost-then-rerun', 1, 1799386548172425, 'web-1', '2027-01-08 05:35:48.157751+00', '2027-01-08 05:35:48.172425+00', '2027-01-08 05:35:56.154991+00', 'lost', 'found by web-2');
INSERT INTO public.steadypool_runs VALUES ('failing', 3, 1799386561151363, 'web-2', '2027-01-08 05:36:00+00', '2027-01-08 05:36:01.151363+00', '2027-01-08 05:36:01.159034+00', 'failed', 'returned an error: can''t reach "mail":\n\tno route ✉');
INSERT INTO public.steadypool_runs VALUES ('lost-then-rerun', 2, 1799386561151363, 'web-2', '2027-01-08 05:35:48.157751+00', '2027-01-08 05:36:01.151363+00', '2027-01-08 05:36:01.159034+00', 'succeeded', NULL);
INSERT INTO public.steadypool_runs VALUES ('skipping', 4, 1799386562004195, 'web-2', '2027-01-08 05:36:02+00', '2027-01-08 05:36:02.004195+00', '2027-01-08 05:36:02.007233+00', 'succeeded', NULL);
INSERT INTO public.steadypool_runs VALUES ('periodic', 5, 1799386562010491, 'web-2', '2027-01-08 05:36:02+00', '2027-01-08 05:36:02.010491+00', '2027-01-08 05:36:02.012356+00', 'succeeded', NULL);
INSERT INTO public.steadypool_runs VALUES ('cron', 4, 1799386563014370, 'web-2', '2027-01-08 05:36:03+00', '2027-01-08 05:36:03.01437+00', '2027-01-08 05:36:03.022354+00', 'succeeded', NULL);
INSERT INTO public.steadypool_runs VALUES ('failing', 4, 1799386564002447, 'web-2', '2027-01-08 05:36:04+00', '2027-01-08 05:36:04.002447+00', '2027-01-08 05:36:04.006208+00', 'failed', 'returned an error: can''t reach "mail":\n\tno route ✉');
INSERT INTO public.steadypool_runs VALUES ('skipping', 5, 1799386564002447, 'web-2', '2027-01-08 05:36:04+00', '2027-01-08 05:36:04.002447+00', '2027-01-08 05:36:04.006208+00', 'succeeded', NULL);
INSERT INTO public.steadypool_runs VALUES ('periodic', 6, 1799386564004605, 'web-2', '2027-01-08 05:36:04+00', '2027-01-08 05:36:04.004605+00', '2027-01-08 05:36:04.006208+00', 'succeeded', NULL);
INSERT INTO public.steadypool_runs VALUES ('fixed-delay', 3, 1799386565159630, 'web-2', '2027-01-08 05:36:05.150373+00', '2027-01-08 05:36:05.15963+00', '2027-01-08 05:36:05.161292+00', 'succeeded', NULL);
INSERT INTO public.steadypool_runs VALUES ('skipping', 6, 1799386566004409, 'web-2', '2027-01-08 05:36:06+00', '2027-01-08 05:36:06.004409+00', '2027-01-08 05:36:06.008125+00', 'succeeded', NULL);
INSERT INTO public.steadypool_runs VALUES ('cron', 5, 1799386566004409, 'web-2', '2027-01-08 05:36:06+00', '2027-01-08 05:36:06.004409+00', '2027-01-08 05:36:06.008125+00', 'succeeded', NULL);
INSERT INTO public.steadypool_runs VALUES ('periodic', 7, 1799386566006504, 'web-2', '2027-01-08 05:36:06+00', '2027-01-08 05:36:06.006504+00', '2027-01-08 05:36:06.008125+00', 'succeeded', NULL);
INSERT INTO public.steadypool_runs VALUES ('cancelled-rerun', 1, 1799386562154361, 'web-2', '2027-01-08 05:36:02.147227+00', '2027-01-08 05:36:02.154361+00', '2027-01-08 05:36:07.996572+00', 'cancelled', NULL);
INSERT INTO public.steadypool_runs VALUES ('cancelled', 1, 1799386562150689, 'web-2', '2027-01-08 05:36:02.147227+00', '2027-01-08 05:36:02.150689+00', '2027-01-08 05:36:07.996572+00', 'cancelled', NULL);

--
-- Name: steadypool_jobs steadypool_jobs_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.steadypool_jobs
    ADD CONSTRAINT steadypool_jobs_pkey PRIMARY KEY (name);

--
-- Name: steadypool_runs steadypool_runs_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.steadypool_runs
    ADD CONSTRAINT steadypool_runs_pkey PRIMARY KEY (job, number);

--
-- Name: steadypool_runs steadypool_runs_job_fkey; Type: FK CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.steadypool_runs
    ADD CONSTRAINT steadypool_runs_job_fkey FOREIGN KEY (job) REFERENCES public.steadypool_jobs(name) ON DELETE CASCADE;

--
-- PostgreSQL database dump complete
--
