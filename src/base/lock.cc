#include "base/lock.h"

#include <pthread.h>

namespace runnel {
namespace {

// Locks read and `fork` writes. Readers pass a waiting writer, as they must: one may be waiting for a worker's lock.
pthread_rwlock_t gate = PTHREAD_RWLOCK_INITIALIZER;
thread_local int locks_held = 0;

void close_gate() { pthread_rwlock_wrlock(&gate); }
void open_gate() { pthread_rwlock_unlock(&gate); }
void renew_gate() { pthread_rwlock_init(&gate, nullptr); }  // The child's thread is not the one that closed it.

[[maybe_unused]] const int kRegistered = pthread_atfork(close_gate, open_gate, renew_gate);

}  // namespace

Lock::ForkDelay::ForkDelay() {
  if (locks_held++ == 0) pthread_rwlock_rdlock(&gate);
}

Lock::ForkDelay::~ForkDelay() {
  if (--locks_held == 0) pthread_rwlock_unlock(&gate);
}

}  // namespace runnel
