# Headless: its name resolves to every ready server, and the client spreads calls over them with
# gRPC's round_robin. A cluster address would keep each client on one board.
apiVersion: v1
kind: Service
metadata:
  name: sparsewire
  labels:
    app.kubernetes.io/name: sparsewire
spec:
  clusterIP: None
  selector:
    app.kubernetes.io/name: sparsewire
  ports:
    - {name: grpc, port: 50051, targetPort: grpc}
    - {name: metrics, port: 9464, targetPort: metrics}
