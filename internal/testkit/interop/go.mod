// This file only keeps Go's tools out of node_modules.
module interop

go 1.26.0
