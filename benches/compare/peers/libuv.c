// libuv's side of the comparison: `version`, `one WORKLOAD libuv COUNT BATCH` or `serve echo|idle`.
#include <assert.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <uv.h>

#define CHECK(call) do { if ((call) < 0) { fprintf(stderr, "%s failed\n", #call); exit(1); } } while (0)

static uv_loop_t *loop;
static long count, batch, done;

static uv_tcp_t listener;

// Returns the port.
static int listen_on_loopback(uv_connection_cb on_connection) {
  struct sockaddr_in address;
  int length = sizeof address;
  uv_ip4_addr("127.0.0.1", 0, &address);
  uv_tcp_init(loop, &listener);
  CHECK(uv_tcp_bind(&listener, (struct sockaddr *)&address, 0));
  CHECK(uv_listen((uv_stream_t *)&listener, 4096, on_connection));
  CHECK(uv_tcp_getsockname(&listener, (struct sockaddr *)&address, &length));
  return ntohs(address.sin_port);
}

static void ignore_connection(uv_stream_t *server, int status) {}

static void on_turn(uv_idle_t *idle) {
  if (++done == count) uv_idle_stop(idle);
}

static void turn(void) {
  static uv_idle_t idle;
  listen_on_loopback(ignore_connection);
  uv_unref((uv_handle_t *)&listener);
  uv_idle_init(loop, &idle);
  uv_idle_start(&idle, on_turn);
  uv_run(loop, UV_RUN_DEFAULT);
}

static void on_timer(uv_timer_t *timer) { done++; }

// Timer `i` waits `least + i % kinds` ms. Handles are reused and never closed, which is libuv's cheapest way.
static void timers(long least, long kinds, int clear) {
  uv_timer_t *all = malloc(batch * sizeof *all);
  for (long i = 0; i < batch; i++) uv_timer_init(loop, &all[i]);
  while (done < count) {
    uv_update_time(loop);
    for (long i = 0; i < batch; i++) CHECK(uv_timer_start(&all[i], on_timer, least + i % kinds, 0));
    for (long i = 0; clear && i < batch; i++, done++) CHECK(uv_timer_stop(&all[i]));
    uv_run(loop, UV_RUN_DEFAULT);
  }
}

static void work(uv_work_t *job) { job->data = (char *)job->data + 1; }

static void after_work(uv_work_t *job, int status) {
  done++;
  assert(status == 0 && (long)job->data == done);
  if (done < count) CHECK(uv_queue_work(loop, job, work, after_work));
}

static void pool(void) {
  static uv_work_t job;
  CHECK(uv_queue_work(loop, &job, work, after_work));
  uv_run(loop, UV_RUN_DEFAULT);
}

static double nanos(clockid_t clock) {
  struct timespec time;
  clock_gettime(clock, &time);
  return time.tv_sec * 1e9 + time.tv_nsec;
}

static void one(const char *name) {
  double cpu = nanos(CLOCK_PROCESS_CPUTIME_ID), wall = nanos(CLOCK_MONOTONIC);
  if (!strcmp(name, "turn")) turn();
  if (!strcmp(name, "timeout-clear")) timers(600000, 1000, 1);
  if (!strcmp(name, "timeout-distinct")) timers(600000, batch, 1);
  if (!strcmp(name, "timeout-fire")) timers(1, 50, 0);
  if (!strcmp(name, "pool")) pool();
  cpu = nanos(CLOCK_PROCESS_CPUTIME_ID) - cpu, wall = nanos(CLOCK_MONOTONIC) - wall;
  assert(done == count);
  printf("{\"cpu\": %f, \"wall\": %f}\n", cpu / count, wall / count);
}

static void lend_buffer(uv_handle_t *handle, size_t wanted, uv_buf_t *buffer) {
  static char shared[32 * 1024];
  *buffer = uv_buf_init(shared, sizeof shared);
}

static void on_closed(uv_handle_t *handle) { free(handle); }

static void on_written(uv_write_t *request, int status) { free(request); }

static void on_read(uv_stream_t *stream, ssize_t length, const uv_buf_t *buffer) {
  if (length < 0) uv_close((uv_handle_t *)stream, on_closed);
  if (length <= 0) return;
  uv_buf_t reply = uv_buf_init(buffer->base, length);
  int sent = uv_try_write(stream, &reply, 1);
  if (sent == length) return;
  if (sent < 0) sent = 0;
  uv_write_t *request = malloc(sizeof *request + length - sent);
  reply = uv_buf_init(memcpy(request + 1, buffer->base + sent, length - sent), length - sent);
  if (uv_write(request, stream, &reply, 1, on_written) < 0) free(request);
}

static void on_connection(uv_stream_t *server, int status) {
  CHECK(status);
  uv_tcp_t *stream = malloc(sizeof *stream);
  uv_tcp_init(loop, stream);
  CHECK(uv_accept(server, (uv_stream_t *)stream));
  uv_tcp_nodelay(stream, 1);
  CHECK(uv_read_start((uv_stream_t *)stream, lend_buffer, on_read));
}

static void serve(void) {
  signal(SIGPIPE, SIG_IGN);
  printf("%d\n", listen_on_loopback(on_connection));
  fflush(stdout);
  uv_run(loop, UV_RUN_DEFAULT);
}

int main(int argc, char **argv) {
  loop = uv_default_loop();
  if (argc == 6 && !strcmp(argv[1], "one")) {
    count = atol(argv[4]), batch = atol(argv[5]);
    one(argv[2]);
  } else if (argc > 1 && !strcmp(argv[1], "serve")) {
    serve();
  } else {
    puts(uv_version_string());
  }
}
