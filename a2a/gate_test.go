package a2a_test

import (
	"io"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	createNow = `{"jsonrpc":"2.0","id":7,"method":"SendMessage","params":{"message":{"messageId":"1","role":"ROLE_USER",` +
		`"parts":[{"data":{"operation":"checkpoint.create"}}]}}}`
	listOld = `{"jsonrpc":"2.0","id":7,"method":"message/send","params":{"message":{"kind":"message","messageId":"1","role":"user",` +
		`"parts":[{"kind":"data","data":{"operation":"checkpoint.list"}}]}}}`
)

// post returns the status and the body. header has names and values in turn.
func (s *served) post(body string, header ...string) (int, string) {
	req, err := http.NewRequestWithContext(s.t.Context(), http.MethodPost, s.url, strings.NewReader(body))
	require.NoError(s.t, err)
	for i := 0; i < len(header); i += 2 {
		req.Header.Set(header[i], header[i+1])
	}
	res, err := s.http.Do(req)
	require.NoError(s.t, err)
	defer res.Body.Close()
	answer, err := io.ReadAll(res.Body)
	require.NoError(s.t, err)
	return res.StatusCode, string(answer)
}

func rpcCode(t *testing.T, body string) int {
	return decode[struct{ Error struct{ Code int } }](t, []byte(body)).Error.Code
}

func TestACallNeedsTheToken(t *testing.T) {
	w := newWorld(t)
	s := w.serve()
	for _, given := range []string{"", "Bearer", "Bearer wrong", "Bearer " + token + "x", "Basic " + token, token} {
		for _, version := range []string{"1.0", ""} {
			status, body := s.post(createNow, "Authorization", given, "A2A-Version", version)
			assert.Equal(t, http.StatusUnauthorized, status, given)
			assert.Equal(t, -31401, rpcCode(t, body))
		}
	}
	assert.Empty(t, w.list())
	s.post("\ufeff"+createNow, "Authorization", "bearer "+token, "A2A-Version", "1.0.2")
	assert.Len(t, w.list(), 1)
}

func TestARequestWithoutAVersionSpeaks03(t *testing.T) {
	s := newWorld(t).serve()
	for _, method := range []string{"message/send", "message/stream"} {
		_, body := s.post(strings.Replace(listOld, "message/send", method, 1))
		assert.Contains(t, body, `"state":"completed"`)
		assert.Contains(t, body, `{"value":[]}`)
	}
	_, body := s.post(listOld, "A2A-Version", "0.3.0")
	assert.Contains(t, body, `"state":"completed"`)
}

func TestABadRequestGetsTheProtocolsOwnError(t *testing.T) {
	w := newWorld(t)
	s := w.serve()
	for name, c := range map[string]struct {
		version, body string
		code          int
	}{
		"not JSON":        {"1.0", `{"jsonrpc" x`, -32700},
		"not JSON in 0.3": {"", `{"jsonrpc" x`, -32700},
		"cut short":       {"1.0", `{"jsonrpc":`, -32700},
		"not JSON-RPC 2":  {"1.0", `{"jsonrpc":"1.0","id":1,"method":"GetTask"}`, -32600},
		"0.3 as 1.0":      {"1.0", listOld, -32601},
		"1.0 as 0.3":      {"", createNow, -32601},
		"no message":      {"1.0", `{"jsonrpc":"2.0","id":1,"method":"SendMessage","params":{}}`, -32602},
		"unknown task":    {"1.0", `{"jsonrpc":"2.0","id":1,"method":"GetTask","params":{"id":"x"}}`, -32001},
		"later version":   {"2.0", createNow, -32009},
		"1.01 is not 1.0": {"1.01", createNow, -32009},
		"a byte too many": {"1.0", createNow + strings.Repeat(" ", 1<<20+1-len(createNow)), -32600},
	} {
		_, body := s.post(c.body, "A2A-Version", c.version)
		assert.Equal(t, c.code, rpcCode(t, body), "%s: %s", name, body)
	}
	assert.Empty(t, w.list())
	s.post(createNow+strings.Repeat(" ", 1<<20-len(createNow)), "A2A-Version", "1.0")
	assert.Len(t, w.list(), 1)
}

func TestABodyThatEndsEarlyIsRefused(t *testing.T) {
	listener := listen(t)
	newWorld(t).serveOn(listener, 0)
	conn, err := net.DialTCP("tcp", nil, listener.Addr().(*net.TCPAddr))
	require.NoError(t, err)
	defer func() { assert.NoError(t, conn.Close()) }()
	_, err = io.WriteString(conn, "POST / HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer "+token+"\r\nContent-Length: 999\r\n\r\n"+listOld)
	require.NoError(t, err)
	require.NoError(t, conn.CloseWrite())
	answer, err := io.ReadAll(conn)
	require.NoError(t, err)
	assert.Contains(t, string(answer), `"code":-32600`)
}
