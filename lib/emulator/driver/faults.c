// Turns a signal raised by a kernel into a return value. Every other signal goes to the handler that was there
// before, which in Node is how WebAssembly traps.
#include "faults.h"
#include <pthread.h>
#include <sys/mman.h>

enum { SIGNAL_STACK_BYTES = 128 << 10 };

static const int fault_signals[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP};
static struct sigaction earlier_actions[NSIG];
// Not _Thread_local: its first use on a thread may call malloc, which a signal handler must not.
static pthread_key_t catcher_key;

static void pass_on(int signal, siginfo_t *info, void *context) {
  const struct sigaction *earlier = &earlier_actions[signal];
  bool was_sent = info->si_code <= 0;
  if (earlier->sa_handler == SIG_IGN && was_sent)
    return;
  if (earlier->sa_handler == SIG_DFL || earlier->sa_handler == SIG_IGN) {
    sigaction(signal, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
    raise(signal);
  } else if (earlier->sa_flags & SA_SIGINFO) {
    earlier->sa_sigaction(signal, info, context);
  } else {
    earlier->sa_handler(signal);
  }
}

static void on_signal(int signal, siginfo_t *info, void *context) {
  FaultCatcher *catcher = pthread_getspecific(catcher_key);
  if (!catcher || !catcher->armed || info->si_code <= 0) {
    pass_on(signal, info, context);
    return;
  }
  uintptr_t address = (uintptr_t)info->si_addr, depth = (uintptr_t)catcher - address;
  catcher->ending = (Ending){
      .how = ENDED_BY_SIGNAL,
      .signal = signal,
      .has_address = info->si_code != SI_KERNEL,
      .address = address,
      .overflowed_stack = signal == SIGSEGV && depth < WORKER_STACK_BYTES + WORKER_GUARD_BYTES,
  };
  siglongjmp(catcher->recovery, 1);
}

static void install_handlers(void) {
  pthread_key_create(&catcher_key, NULL);
  struct sigaction action = {.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO | SA_ONSTACK};
  for (size_t i = 0; i < sizeof fault_signals / sizeof *fault_signals; i++) {
    sigaction(fault_signals[i], NULL, &earlier_actions[fault_signals[i]]);
    sigaction(fault_signals[i], &action, NULL);
  }
}

static void unblock_fault_signals(void) {
  sigset_t signals;
  sigemptyset(&signals);
  for (size_t i = 0; i < sizeof fault_signals / sizeof *fault_signals; i++)
    sigaddset(&signals, fault_signals[i]);
  pthread_sigmask(SIG_UNBLOCK, &signals, NULL);
}

void start_catching_faults(FaultCatcher *catcher) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, install_handlers);
  catcher->armed = false;
  // The handler needs a stack of its own to report that the thread's has overflowed.
  catcher->signal_stack = (stack_t){
      .ss_sp = mmap(NULL, SIGNAL_STACK_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0),
      .ss_size = SIGNAL_STACK_BYTES,
  };
  if (catcher->signal_stack.ss_sp != MAP_FAILED)
    sigaltstack(&catcher->signal_stack, &catcher->earlier_signal_stack);
  pthread_setspecific(catcher_key, catcher);
  unblock_fault_signals();
}

void stop_catching_faults(FaultCatcher *catcher) {
  pthread_setspecific(catcher_key, NULL);
  if (catcher->signal_stack.ss_sp == MAP_FAILED)
    return;
  sigaltstack(&catcher->earlier_signal_stack, NULL);
  munmap(catcher->signal_stack.ss_sp, SIGNAL_STACK_BYTES);
}

Ending run_guarded(void (*code)(void *), void *argument) {
  FaultCatcher *catcher = pthread_getspecific(catcher_key);
  // Saving the signal mask would cost every launch a system call, so it is repaired after a fault instead.
  if (sigsetjmp(catcher->recovery, 0) == 0) {
    catcher->ending.how = ENDED_NORMALLY;
    catcher->armed = true;
    code(argument);
  } else {
    unblock_fault_signals();
  }
  catcher->armed = false;
  return catcher->ending;
}

void escape(void) {
  FaultCatcher *catcher = pthread_getspecific(catcher_key);
  catcher->ending.how = ENDED_BY_ESCAPE;
  siglongjmp(catcher->recovery, 1);
}

bool on_worker_stack(uintptr_t address) {
  return (uintptr_t)pthread_getspecific(catcher_key) - address < WORKER_STACK_BYTES;
}
