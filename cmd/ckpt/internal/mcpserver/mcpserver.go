// Package mcpserver offers a facade's checkpoint operations as tools of the Model
// Context Protocol.
package mcpserver

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/ckpt/ckpt/a2a"
)

const instructions = `ckpt saves the working directory and puts it back exactly, git-ignored files included.
Call checkpoint_create before a risky change, checkpoint_diff to see what has changed since, and
checkpoint_rollback to go back. checkpoint_undo takes a rollback back. It never changes git's history.`

// maxArguments is what a request to the A2A server may have. Arguments take many
// times their size in memory once they are decoded.
const maxArguments = 1 << 20

// New returns a server with a tool for each checkpoint operation.
func New(facade *a2a.Facade, version string) *mcp.Server {
	server := mcp.NewServer(&mcp.Implementation{Name: "ckpt", Version: version}, &mcp.ServerOptions{Instructions: instructions})
	for _, op := range facade.Operations() {
		if !strings.HasPrefix(op.Name, "checkpoint.") {
			continue
		}
		server.AddTool(&mcp.Tool{
			Name:        strings.ReplaceAll(op.Name, ".", "_"), // many models take no dot in a tool's name
			Description: op.Description,
			InputSchema: op.Params,
			Annotations: &mcp.ToolAnnotations{
				ReadOnlyHint: op.ReadOnly, IdempotentHint: op.ReadOnly, DestructiveHint: new(op.Destructive), OpenWorldHint: new(false),
			},
		}, func(ctx context.Context, req *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			if len(req.Params.Arguments) > maxArguments {
				return answer(nil, errors.New("a call's arguments have at most 1 MiB"))
			}
			return answer(facade.Dispatch(ctx, op.Name, req.Params.Arguments))
		})
	}
	return server
}

// answer gives an error to the model, which can act on it, not to the protocol.
func answer(result json.RawMessage, err error) (*mcp.CallToolResult, error) {
	if err != nil {
		text := fmt.Sprintf("%.*s", maxText, err)
		return &mcp.CallToolResult{IsError: true, Content: []mcp.Content{&mcp.TextContent{Text: text}}}, nil
	}
	bounded, err := bound(result)
	return &mcp.CallToolResult{StructuredContent: bounded, Content: []mcp.Content{&mcp.TextContent{Text: string(bounded)}}}, err
}
