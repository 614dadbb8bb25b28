package mcpserver

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"io"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// Lines returns a transport of one message a line. Unlike the SDK's own, it
// answers the calls that it has read before it ends with its input, and it
// survives a line that is not a message.
func Lines(in io.Reader, out io.Writer) mcp.Transport {
	return &lines{in: in, out: out, open: make(map[jsonrpc.ID]bool), answered: make(chan struct{}, 1), closed: make(chan struct{})}
}

type lines struct {
	in       io.Reader
	incoming chan []byte
	inErr    error // set before incoming is closed
	answered chan struct{}
	closed   chan struct{}
	closing  sync.Once

	mu   sync.Mutex
	out  io.Writer
	open map[jsonrpc.ID]bool
}

func (l *lines) Connect(context.Context) (mcp.Connection, error) {
	l.incoming = make(chan []byte)
	go l.scan() // a read of standard input cannot be interrupted
	return l, nil
}

func (l *lines) scan() {
	defer close(l.incoming)
	scanner := bufio.NewScanner(l.in)
	scanner.Buffer(nil, mcp.DefaultMaxLineLength)
	for scanner.Scan() {
		if line := bytes.TrimSpace(bytes.TrimPrefix(scanner.Bytes(), []byte("\ufeff"))); len(line) > 0 {
			select {
			case l.incoming <- bytes.Clone(line):
			case <-l.closed:
				return
			}
		}
	}
	l.inErr = scanner.Err()
	if l.inErr == nil {
		l.inErr = io.EOF
	}
}

func (l *lines) Read(ctx context.Context) (jsonrpc.Message, error) {
	for incoming := l.incoming; incoming != nil || l.owesAnswers(); {
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-l.closed:
			return nil, io.EOF
		case <-l.answered:
		case line, ok := <-incoming:
			if !ok {
				incoming = nil
			} else if msg, err := l.accept(line); msg != nil || err != nil {
				return msg, err
			}
		}
	}
	return nil, l.inErr
}

// accept returns a line's message, or else refuses the line and returns nil.
func (l *lines) accept(line []byte) (jsonrpc.Message, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	msg, err := jsonrpc.DecodeMessage(line)
	if err != nil {
		refusal := `{"code":-32700,"message":"the line is not JSON"}`
		if json.Valid(line) {
			refusal = `{"code":-32600,"message":"the line is not one JSON-RPC message"}`
		}
		_, err = io.WriteString(l.out, `{"jsonrpc":"2.0","id":null,"error":`+refusal+"}\n")
		return nil, err
	}
	// A subscription is answered only when the session ends.
	if req, ok := msg.(*jsonrpc.Request); ok && req.IsCall() && req.Method != "subscriptions/listen" {
		l.open[req.ID] = true
	}
	return msg, nil
}

func (l *lines) owesAnswers() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.open) > 0
}

func (l *lines) Write(_ context.Context, msg jsonrpc.Message) error {
	line, err := jsonrpc.EncodeMessage(msg)
	l.mu.Lock()
	defer l.mu.Unlock()
	if err == nil {
		_, err = l.out.Write(append(line, '\n'))
	}
	if res, ok := msg.(*jsonrpc.Response); ok {
		delete(l.open, res.ID)
		select {
		case l.answered <- struct{}{}:
		default:
		}
	}
	return err
}

func (l *lines) Close() error {
	l.closing.Do(func() { close(l.closed) })
	return nil
}

func (l *lines) SessionID() string { return "" }
