package mcpserver

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/ckpt/ckpt/internal/base/text"
)

// Lines returns a transport of one message a line. Unlike the SDK's own, it
// answers the calls that it has read before it ends with its input, and it
// survives a line that is not a message, or is too long.
func Lines(in io.Reader, out io.Writer) mcp.Transport {
	return &lines{in: in, out: out, open: make(map[jsonrpc.ID]*batch), answered: make(chan struct{}, 1), closed: make(chan struct{})}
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
	open map[jsonrpc.ID]*batch // the calls that are not answered, each with its batch, if any

	// Only Read uses these.
	queued  []jsonrpc.Message
	batches bool // the client's version of the protocol has them
}

// batch gathers the answers to the calls of one line.
type batch struct {
	answers [][]byte
	owed    int
}

// lastWithBatches is a version of the protocol.
const lastWithBatches = "2025-03-26"

func (l *lines) Connect(context.Context) (mcp.Connection, error) {
	l.incoming = make(chan []byte)
	go l.scan() // a read of standard input cannot be interrupted
	return l, nil
}

// scan hands over nil for a line that is too long.
func (l *lines) scan() {
	defer close(l.incoming)
	in := bufio.NewReader(l.in)
	for l.inErr == nil {
		var line []byte
		var fits bool
		line, fits, l.inErr = readLine(in)
		line = bytes.TrimSpace(bytes.TrimPrefix(line, []byte("\ufeff")))
		if fits && len(line) == 0 {
			continue
		}
		select {
		case l.incoming <- line:
		case <-l.closed:
			return
		}
	}
}

func readLine(in *bufio.Reader) (line []byte, fits bool, err error) {
	size := 0
	for err = bufio.ErrBufferFull; errors.Is(err, bufio.ErrBufferFull); {
		var piece []byte
		piece, err = in.ReadSlice('\n')
		size += len(piece)
		line = append(line, piece...)
		if size > mcp.DefaultMaxLineLength {
			line = nil
		}
	}
	return line, size <= mcp.DefaultMaxLineLength, err
}

func (l *lines) Read(ctx context.Context) (jsonrpc.Message, error) {
	for incoming := l.incoming; len(l.queued) == 0; {
		if incoming == nil && !l.owesAnswers() {
			return nil, l.inErr
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-l.closed:
			return nil, io.EOF
		case <-l.answered:
		case line, ok := <-incoming:
			if !ok {
				incoming = nil
			} else if err := l.accept(line); err != nil {
				return nil, err
			}
		}
	}
	msg := l.queued[0]
	l.queued = l.queued[1:]
	return msg, nil
}

func refusal(code int, message string) []byte {
	return fmt.Appendf(nil, `{"jsonrpc":"2.0","id":null,"error":{"code":%d,"message":%q}}`, code, message)
}

// accept queues a line's messages, and refuses what is none.
func (l *lines) accept(line []byte) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	var items []json.RawMessage
	switch {
	case len(line) == 0:
		return l.writeLine(refusal(jsonrpc.CodeInvalidRequest, "a line has at most "+text.Bytes(mcp.DefaultMaxLineLength)))
	case !json.Valid(line):
		return l.writeLine(refusal(jsonrpc.CodeParseError, "the line is not JSON"))
	case !l.batches || json.Unmarshal(line, &items) != nil || len(items) == 0:
		if l.queue(line, nil) {
			return nil
		}
		return l.writeLine(refusal(jsonrpc.CodeInvalidRequest, "the line is not one JSON-RPC message, with an id that is free"))
	}
	all := new(batch)
	for _, item := range items {
		if !l.queue(item, all) {
			all.answers = append(all.answers, refusal(jsonrpc.CodeInvalidRequest, "an item is not a JSON-RPC message, with an id that is free"))
		}
	}
	return l.writeIfWhole(all)
}

// queue reports false for what is no message, or could not be told from an open call.
func (l *lines) queue(encoded []byte, in *batch) bool {
	msg, err := jsonrpc.DecodeMessage(encoded)
	if err != nil {
		return false
	}
	// A subscription is answered only when the session ends.
	if req, ok := msg.(*jsonrpc.Request); ok && req.IsCall() && req.Method != "subscriptions/listen" {
		if _, taken := l.open[req.ID]; taken {
			return false
		}
		l.open[req.ID] = in
		if in != nil {
			in.owed++
		}
		var params mcp.InitializeParams
		if req.Method == "initialize" && json.Unmarshal(req.Params, &params) == nil {
			l.batches = params.ProtocolVersion <= lastWithBatches
		}
	}
	l.queued = append(l.queued, msg)
	return true
}

func (l *lines) writeLine(line []byte) error {
	_, err := l.out.Write(append(line, '\n'))
	return err
}

func (l *lines) writeIfWhole(all *batch) error {
	if all.owed > 0 || len(all.answers) == 0 {
		return nil
	}
	return l.writeLine(fmt.Appendf(nil, "[%s]", bytes.Join(all.answers, []byte(","))))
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
	var in *batch
	if res, ok := msg.(*jsonrpc.Response); ok {
		in = l.open[res.ID]
		delete(l.open, res.ID)
		select {
		case l.answered <- struct{}{}:
		default:
		}
	}
	if err != nil {
		return err
	}
	if in == nil {
		return l.writeLine(line)
	}
	in.answers = append(in.answers, line)
	in.owed--
	return l.writeIfWhole(in)
}

func (l *lines) Close() error {
	l.closing.Do(func() { close(l.closed) })
	return nil
}

func (l *lines) SessionID() string { return "" }
