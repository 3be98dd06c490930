package service

import (
	"crypto/sha256"
	"errors"
	"net"
	"net/http"
	"net/url"
	"strings"
)

// tokenCookie is set by the page, since a link to a download cannot carry a header.
const tokenCookie = "walkability-token"

// Loopback is true of a host that only this machine can reach.
func Loopback(host string) bool { return host == "localhost" || net.ParseIP(host).IsLoopback() }

// guard keeps other sites' pages out: they could post a form, or point a name of their own at a loopback address.
func guard(token string, next http.Handler) http.Handler {
	return http.NewCrossOriginProtection().Handler(handler(func(w http.ResponseWriter, r *http.Request) error {
		if token == "" && !Loopback((&url.URL{Host: r.Host}).Hostname()) {
			return refusal{http.StatusForbidden, errors.New("without a token, this service answers only to localhost")}
		}
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Referrer-Policy", "no-referrer")
		next.ServeHTTP(w, r)
		return nil
	}))
}

func requireToken(token string, next http.Handler) http.Handler {
	wanted := sha256.Sum256([]byte(token))
	return handler(func(w http.ResponseWriter, r *http.Request) error {
		given, found := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer ")
		if cookie, err := r.Cookie(tokenCookie); !found && err == nil {
			given, _ = url.PathUnescape(cookie.Value)
		}
		// Comparing digests takes a time that says nothing of the token.
		if token != "" && sha256.Sum256([]byte(given)) != wanted {
			w.Header().Set("WWW-Authenticate", "Bearer")
			return refusal{http.StatusUnauthorized, errors.New("the token is missing or wrong; send it as Authorization: Bearer TOKEN")}
		}
		next.ServeHTTP(w, r)
		return nil
	})
}

func withPolicy(policy string, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", policy)
		next.ServeHTTP(w, r)
	})
}
