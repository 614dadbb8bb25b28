package agent

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"
	"unicode/utf8"
)

// EventKind says what happened to a step.
type EventKind string

// A step is Queued, and then either Skipped, or Started and at last Done or
// Failed; or it is Cancelled, before it starts or after. Output and Note may
// come in between.
const (
	Queued  EventKind = "queued"
	Skipped EventKind = "skipped" // it was finished before the plan was resumed
	Started EventKind = "started"
	Output  EventKind = "output" // one line
	Note    EventKind = "note"   // from ckpt: a rollback, or a path that was left
	Done    EventKind = "done"
	Failed  EventKind = "failed"
	// Cancelled is a step that was stopped, or never began, because of another.
	Cancelled EventKind = "cancelled"
)

// Event is one thing that happened in a plan.
type Event struct {
	Time time.Time `json:"time"`
	Kind EventKind `json:"kind"`
	// Step is the names of a step or sub-plan and those around it, outermost
	// first. It is empty for a note about the whole plan.
	Step []string `json:"step"`
	// Text is the line, the note or the error. It is raw, and may hold escape codes.
	Text string `json:"text,omitempty"`
	// Log is the file with the whole output of a step that has ended.
	Log string `json:"log,omitempty"`
}

const (
	// maxBacklog bounds the bytes of output that wait for a slow reader.
	maxBacklog = 16 << 20
	eventSize  = 128
	maxLine    = 16 << 10
)

// eventQueue takes events from any goroutine, and never makes one wait.
type eventQueue struct {
	mu      sync.Mutex
	ready   sync.Cond
	events  []Event
	backlog int
	dropped int
	closed  bool
}

func newEventQueue() *eventQueue {
	q := new(eventQueue)
	q.ready.L = &q.mu
	return q
}

func (q *eventQueue) add(e Event) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if e.Kind == Output && q.backlog > maxBacklog {
		q.dropped++
		return
	}
	e.Time = time.Now().UTC()
	if e.Step == nil {
		e.Step = []string{}
	}
	q.events = append(q.events, e)
	q.backlog = q.backlog + eventSize + len(e.Text)
	q.ready.Signal()
}

func (q *eventQueue) close() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.closed = true
	q.ready.Broadcast()
}

// next waits for an event, and reports false after the last.
func (q *eventQueue) next() (e Event, ok bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.dropped > 0 && q.backlog < maxBacklog/2 {
		text := fmt.Sprintf("%d lines of output came too fast to show; the logs have them", q.dropped)
		q.dropped = 0
		return Event{Time: time.Now().UTC(), Kind: Note, Step: []string{}, Text: text}, true
	}
	for len(q.events) == 0 && !q.closed {
		q.ready.Wait()
	}
	if len(q.events) == 0 {
		return e, false
	}
	e = q.events[0]
	q.events[0] = Event{}
	q.events = q.events[1:]
	q.backlog = q.backlog - eventSize - len(e.Text)
	return e, true
}

// stepLog keeps a step's whole output in a file, and passes it on in lines.
type stepLog struct {
	mu   sync.Mutex
	file io.WriteCloser
	emit func(line string)
	line []byte
	cut  bool // the line has been passed on before its newline
	err  error
}

func (l *stepLog) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if _, err := l.file.Write(p); err != nil {
		l.err = err
		return 0, err
	}
	for rest := p; len(rest) > 0; {
		n := min(len(rest), maxLine-len(l.line))
		if i := bytes.IndexAny(rest[:n], "\r\n"); i >= 0 {
			l.line = append(l.line, rest[:i]...)
			// A progress bar redraws itself after a carriage return, and has no newline.
			l.flush(len(l.line), rest[i] == '\n')
			rest = rest[i+1:]
			continue
		}
		l.line = append(l.line, rest[:n]...)
		rest = rest[n:]
		if len(l.line) == maxLine {
			l.flush(wholeCharacters(l.line), false)
		}
	}
	return len(p), nil
}

// flush passes on the first n bytes of the line. Only a newline makes an empty one.
func (l *stepLog) flush(n int, newline bool) {
	if n > 0 || newline && !l.cut {
		l.emit(string(l.line[:n]))
	}
	l.line = append(l.line[:0], l.line[n:]...)
	l.cut = !newline && (n > 0 || l.cut)
}

// wholeCharacters returns the length of text without a last character that is unfinished.
func wholeCharacters(text []byte) int {
	for n := max(len(text)-utf8.UTFMax+1, 0); n < len(text); n++ {
		if !utf8.FullRune(text[n:]) {
			return n
		}
	}
	return len(text)
}

func (l *stepLog) close() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.flush(len(l.line), false)
	if err := errors.Join(l.err, l.file.Close()); err != nil {
		return fmt.Errorf("keep its output: %w", err)
	}
	return nil
}
