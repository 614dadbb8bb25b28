// Package thin hands a hook's event to the watcher of its directory, which has ckpt up and running already.
//
// To initialise all of ckpt's packages takes longer than a watcher needs for a whole checkpoint. So this one
// does its work in init, and imports so little that its turn comes before nearly all others. If the watcher
// answers, the process ends there. If not, main finds all that has happened in Left.
package thin

import (
	"os"
	"syscall"
	"time"

	"github.com/ckpt/ckpt/internal/platform/local"
)

const (
	// Off is the variable that keeps hooks from starting or using a watcher, if it is "0".
	Off = "CKPT_WATCH"
	// Kind is the first message, by which a watcher knows such a visit. The agent's name, the store, the
	// environment and the event follow. If the watcher then sends Go, and is sent it back, it takes the event on.
	// The last message is the hook's reply.
	Kind = "hook"
	// Go is that handshake.
	Go = "go"

	maxEvent = 1 << 20
	// brief bounds each wait here, where no signal is handled yet.
	brief = 50 * time.Millisecond
)

// Attempt is how far the shortcut has come.
type Attempt struct {
	// Input has been read from standard input.
	Input []byte
	// Watcher has taken the event on, and has not answered yet. It is nil if none has.
	Watcher *local.Conn
}

// Left is this process's attempt.
var Left Attempt

func init() {
	args := os.Args
	if len(args) != 5 || args[1] != "hook" || args[3] != "--store" || os.Getenv(Off) == "0" {
		return
	}
	if reply := Left.Try(syscall.Stdin, args[2], args[4], os.Environ()); reply != nil {
		_, _ = os.Stdout.Write(reply)
		syscall.Exit(0)
	}
}

// Try returns the reply to the event on a descriptor, or nil.
func (a *Attempt) Try(input int, agent, store string, environment []string) []byte {
	info, err := os.Stat(store)
	if err != nil || !a.read(input) {
		return nil
	}
	watcher := nearest(info, folderOf(a.Input))
	if watcher == nil {
		working, _ := syscall.Getwd()
		watcher = nearest(info, working)
	}
	if watcher == nil {
		return nil
	}
	var variables []byte
	for _, variable := range environment {
		variables = append(append(variables, variable...), 0)
	}
	if !offer(watcher, []byte(Kind), []byte(agent), []byte(store), variables, a.Input) {
		watcher.Close()
		return nil
	}
	if !watcher.Await(brief) {
		a.Watcher = watcher
		return nil
	}
	defer watcher.Close()
	reply, err := watcher.Receive()
	if err != nil {
		return nil
	}
	return reply
}

// read reports whether the input seems to be a whole event. An agent need not close it.
func (a *Attempt) read(input int) bool {
	buf := make([]byte, 64<<10)
	for len(a.Input) < maxEvent && local.Readable(input, brief) {
		n, err := syscall.Read(input, buf)
		if n <= 0 {
			return err == nil
		}
		a.Input = append(a.Input, buf[:n]...)
		if endsAnObject(a.Input) && !local.Readable(input, 0) {
			return true
		}
	}
	return false
}

func endsAnObject(text []byte) bool {
	for len(text) > 0 && text[len(text)-1] <= ' ' {
		text = text[:len(text)-1]
	}
	return len(text) > 0 && text[len(text)-1] == '}'
}

// folderOf guesses at an event's working folder. A watcher checks for itself that an event is its own.
func folderOf(event []byte) string {
	const field = `"cwd"`
	var quotes []int
	for i := range event {
		if event[i] == '"' && (len(quotes) > 0 || i+len(field) < len(event) && string(event[i:i+len(field)]) == field) {
			quotes = append(quotes, i)
		}
		if len(quotes) == 4 {
			return string(event[quotes[2]+1 : i])
		}
	}
	return ""
}

// nearest connects to the watcher of a folder, or else of the nearest above it.
func nearest(store os.FileInfo, folder string) *local.Conn {
	for end := len(folder); end > 0; end-- {
		if end < len(folder) && folder[end] != '/' {
			continue
		}
		if watcher, err := local.Dial(local.NameOf(store, folder[:end])); err == nil {
			return watcher
		}
	}
	return nil
}

// offer reports whether the watcher has taken the event on. It does so only once it has heard that we are still waiting.
func offer(watcher *local.Conn, messages ...[]byte) bool {
	for _, message := range messages {
		if watcher.Send(message) != nil {
			return false
		}
	}
	answer, err := watcher.Receive()
	return err == nil && string(answer) == Go && watcher.Send(answer) == nil
}
