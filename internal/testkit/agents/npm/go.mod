// This file only keeps Go's tools out of node_modules.
module agents

go 1.26.0
