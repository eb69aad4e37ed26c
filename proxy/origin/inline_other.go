//go:build !unix

package origin

import "net"

// canCheckIdle is false where a socket cannot be read without waiting. http.Transport then carries every request.
const canCheckIdle = false

func silenceCheck(net.Conn) func() bool { return func() bool { return false } }
