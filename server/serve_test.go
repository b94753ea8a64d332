package server_test

import (
	"context"
	"io"
	"net"
	"net/http"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/dynabolt/dynabolt/internal/dbtest"
	"github.com/dynabolt/dynabolt/server"
)

// pipes is a listener in memory, whose deadlines follow a fake clock.
type pipes struct {
	conns chan net.Conn
	close func()
}

func (p *pipes) Accept() (net.Conn, error) {
	if c, ok := <-p.conns; ok {
		return c, nil
	}
	return nil, net.ErrClosed
}

func (p *pipes) Close() error   { p.close(); return nil }
func (p *pipes) Addr() net.Addr { return &net.TCPAddr{} }

// connect serves h, and returns a connection that has sent text, and a function
// that stops the server.
func connect(t *testing.T, h http.Handler, text string) (net.Conn, func() error) {
	l := &pipes{conns: make(chan net.Conn)}
	l.close = sync.OnceFunc(func() { close(l.conns) })
	ctx, cancel := context.WithCancel(t.Context())
	done := make(chan error, 1)
	go func() { done <- server.Serve(ctx, l, h) }()
	client, served := net.Pipe()
	l.conns <- served
	_, err := io.WriteString(client, text)
	require.NoError(t, err)
	synctest.Wait()
	return client, func() error {
		cancel()
		return <-done
	}
}

const healthCheck = "GET / HTTP/1.1\r\nHost: localhost\r\n\r\n"

func TestSlowClientsAreCutOff(t *testing.T) {
	for text, patience := range map[string]time.Duration{
		"POST / HTTP/1.1\r\n": 10 * time.Second,
		"POST / HTTP/1.1\r\nHost: localhost\r\nContent-Length: 2\r\n\r\n{": 2 * time.Minute, // and does not take the refusal
		healthCheck: time.Minute,
	} {
		synctest.Test(t, func(t *testing.T) {
			client, stop := connect(t, server.New(dbtest.Memory(t)), text)
			<-time.After(patience + time.Second)
			_, err := client.Read(make([]byte, 1))
			require.ErrorIs(t, err, io.EOF, text)
			require.NoError(t, stop())
		})
	}
}

func TestStopWaitsForRequestsInFlight(t *testing.T) {
	for work, finishes := range map[time.Duration]bool{5 * time.Second: true, time.Hour: false} {
		synctest.Test(t, func(t *testing.T) {
			client, stop := connect(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				select {
				case <-time.After(work):
					w.WriteHeader(http.StatusAccepted)
				case <-r.Context().Done():
				}
			}), healthCheck)
			stopped := make(chan error)
			go func() { stopped <- stop() }()
			response, err := io.ReadAll(client)
			require.NoError(t, err)
			if finishes {
				require.Contains(t, string(response), "202 Accepted")
				require.NoError(t, <-stopped)
			} else {
				require.ErrorIs(t, <-stopped, context.DeadlineExceeded)
			}
		})
	}
}
