package a2a

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"

	proto "github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2acompat/a2av0"
	"github.com/a2aproject/a2a-go/v2/a2asrv"
	"github.com/a2aproject/a2a-go/v2/a2asrv/limiter"
	"github.com/a2aproject/a2a-go/v2/a2asrv/taskstore"

	"github.com/ckpt/ckpt/internal/base/errs"
	"github.com/ckpt/ckpt/internal/storage/lock"
)

const (
	maxTasks       = 64
	maxHeaderBytes = 64 << 10
	headerTimeout  = 10 * time.Second
	idleTimeout    = 2 * time.Minute
	keepAlive      = 15 * time.Second
	sweepInterval  = 30 * time.Second
	defaultDrain   = 30 * time.Second
	// lastWords is how long clients have to read their tasks' ends, at shutdown.
	lastWords = 5 * time.Second
)

// Server offers a facade's operations by JSON-RPC, in versions 1.0 and 0.3 of the
// A2A protocol. Its tasks are kept in the store.
//
// It takes requests of up to 1 MiB and runs up to 64 tasks at once. A finished
// task can be read for 24 hours, while it is among the store's latest 2,000.
type Server struct {
	Facade *Facade
	// Token is the bearer token that every call must bring.
	Token string
	// Version is what the agent card gives as the agent's.
	Version string
	// Drain is how long running tasks may go on at shutdown before they are
	// cancelled. The default is 30 seconds.
	Drain time.Duration
	// Log takes warnings and errors. The default is slog's.
	Log *slog.Logger
}

// Serve answers on listener, which may be one for TLS, and closes it. When ctx
// ends it takes no more calls, and returns nil once every task has ended.
func (s *Server) Serve(ctx context.Context, listener net.Listener) error {
	defer func() { _ = listener.Close() }() // it is closed already, unless the start failed
	if s.Facade == nil || s.Token == "" {
		return errs.New(errs.ErrInvalid, "a server needs a facade and a token")
	}
	log := cmp.Or(s.Log, slog.Default())
	tasks := newTaskStore(s.Facade)
	release, _, err := lock.Token(tasks.token(tasks.server))
	if err != nil {
		return err
	}
	defer release()
	if err := tasks.sweep(context.WithoutCancel(ctx)); err != nil {
		return err
	}

	exec := &executor{facade: s.Facade, running: make(map[proto.TaskID]context.CancelFunc)}
	web := &http.Server{
		Handler:           s.routes(exec, tasks, log),
		MaxHeaderBytes:    maxHeaderBytes,
		ReadHeaderTimeout: headerTimeout,
		IdleTimeout:       idleTimeout,
		ErrorLog:          slog.NewLogLogger(log.Handler(), slog.LevelWarn),
	}
	ctx, stop := context.WithCancel(ctx)
	var background sync.WaitGroup
	background.Go(func() {
		defer stop()
		err = web.Serve(listener)
		if errors.Is(err, http.ErrServerClosed) {
			err = nil
		}
	})
	sweepUntilDone(ctx, tasks, log)

	closing, giveUp := context.WithCancel(context.Background())
	background.Go(func() {
		if web.Shutdown(closing) != nil {
			_ = web.Close()
		}
	})
	exec.drain(cmp.Or(s.Drain, defaultDrain))
	defer time.AfterFunc(lastWords, giveUp).Stop()
	background.Wait()
	return err
}

func sweepUntilDone(ctx context.Context, tasks *taskStore, log *slog.Logger) {
	tick := time.NewTicker(sweepInterval)
	defer tick.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-tick.C:
			if err := tasks.sweep(ctx); err != nil && ctx.Err() == nil {
				log.Error("old tasks could not be removed", "error", err)
			}
		}
	}
}

func (s *Server) routes(exec *executor, tasks *taskStore, log *slog.Logger) http.Handler {
	handler := screen{tasks: tasks, RequestHandler: a2asrv.NewHandler(exec,
		a2asrv.WithTaskStore(tasks),
		a2asrv.WithUpdateMaterializer(taskstore.NewFullUpdateMaterializer(applyUpdate)),
		a2asrv.WithConcurrencyConfig(limiter.ConcurrencyConfig{MaxExecutions: maxTasks}),
		a2asrv.WithLogger(log),
	)}
	transport := a2asrv.WithTransportKeepAlive(keepAlive)
	mux := http.NewServeMux()
	mux.HandleFunc(a2asrv.WellKnownAgentCardPath, s.serveCard)
	mux.Handle("/{$}", &gate{
		token:   s.Token,
		current: a2asrv.NewJSONRPCHandler(handler, transport),
		legacy:  a2av0.NewJSONRPCHandler(handler, transport),
	})
	return mux
}
