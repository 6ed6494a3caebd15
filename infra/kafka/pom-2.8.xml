<!-- Not a build: the jars of the oldest broker that is supported, and of its ZooKeeper, for benchmarks/kafka_versions.py. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>attrwalk</groupId>
  <artifactId>oldest-kafka</artifactId>
  <version>1</version>
  <packaging>pom</packaging>
  <dependencies>
    <dependency>
      <groupId>org.apache.kafka</groupId>
      <artifactId>kafka_2.13</artifactId>
      <version>2.8.2</version>
    </dependency>
  </dependencies>
</project>
