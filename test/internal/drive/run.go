package drive

import (
	"context"
	"fmt"
	"log"
	"os"
	"runtime"
	"slices"
	"sync"
)

// Run stands in for a test, in a program. It returns the first failure of the story or of its cleanups.
// Any of the story's goroutines may call Fatalf, which ends that one and cancels the context.
func Run(ctx context.Context, logger *log.Logger, story func(T)) error {
	r := &runner{logger: logger}
	r.ctx, r.cancel = context.WithCancel(ctx)
	apart(func() { story(r) })
	r.cancel()
	for _, cleanup := range slices.Backward(r.cleanups) {
		apart(cleanup)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.failure
}

// apart runs what Fatalf may end.
func apart(work func()) {
	var group sync.WaitGroup
	group.Go(work)
	group.Wait()
}

type runner struct {
	ctx    context.Context
	cancel context.CancelFunc
	logger *log.Logger

	mu       sync.Mutex
	cleanups []func()
	failure  error
}

func (*runner) Helper()                           {}
func (r *runner) Logf(format string, args ...any) { r.logger.Printf(format, args...) }
func (r *runner) Context() context.Context        { return r.ctx }

func (r *runner) Cleanup(do func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.cleanups = append(r.cleanups, do)
}

func (r *runner) Fatalf(format string, args ...any) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.failure == nil {
		r.failure = fmt.Errorf(format, args...)
	}
	r.cancel()
	runtime.Goexit()
}

func (r *runner) TempDir() string {
	dir, err := os.MkdirTemp("", "keelson-lab-")
	if err != nil {
		r.Fatalf("%v", err)
	}
	r.Cleanup(func() { os.RemoveAll(dir) })
	return dir
}
