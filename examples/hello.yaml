# Three web servers behind a Service. They are real processes, and need only python3.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: hello
spec:
  replicas: 3
  selector:
    matchLabels:
      app: hello
  template:
    metadata:
      labels:
        app: hello
      annotations:
        # Process pods share their machine's ports, so each gets a free one for `http`, as $PORT.
        berth.dev/free-ports: http
    spec:
      runtimeClassName: process
      containers:
        - name: hello
          command:
            - python3
            - -uc
            - |
              import http.server, os, signal, socketserver, threading

              greeting = "hello from {POD} on {NODE}".format(**os.environ)
              asked = threading.Event()

              class Hello(http.server.BaseHTTPRequestHandler):
                  timeout = 10

                  def do_GET(self):
                      asked.set()
                      self.send_response(200)
                      self.send_header("Content-Length", len(greeting) + 1)
                      self.end_headers()
                      self.wfile.write(f"{greeting}\n".encode())

              class Server(socketserver.ThreadingTCPServer):
                  allow_reuse_address, request_queue_size = True, 128

              signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
              with Server((os.environ["POD_IP"], int(os.environ["PORT"])), Hello) as server:
                  threading.Thread(target=server.serve_forever, args=[0.1]).start()
                  print(greeting)
                  signal.sigwait([signal.SIGTERM])
                  # The Service learns a moment later that this pod is going: answer until requests stop.
                  asked.clear()
                  while asked.wait(1):
                      asked.clear()
                  server.shutdown()
          ports:
            - {name: http, containerPort: 8080}
          readinessProbe:
            tcpSocket: {port: http}
            initialDelaySeconds: 1
            periodSeconds: 1
          env:
            - name: POD
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            - name: POD_IP
              valueFrom: {fieldRef: {fieldPath: status.podIP}}
            - name: NODE
              valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
          resources:
            requests: {cpu: 100m, memory: 64Mi}
---
apiVersion: v1
kind: Service
metadata:
  name: hello
spec:
  selector:
    app: hello
  ports:
    - {port: 8080, targetPort: http}
