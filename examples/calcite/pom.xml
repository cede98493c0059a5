<?xml version="1.0" encoding="UTF-8"?>
<!-- Only fetches Calcite: trial.sh does the rest. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>opscope</groupId>
  <artifactId>calcite-trial</artifactId>
  <version>1</version>
  <packaging>pom</packaging>
  <dependencies>
    <dependency>
      <groupId>org.apache.calcite</groupId>
      <artifactId>calcite-core</artifactId>
      <version>1.40.0</version>
    </dependency>
  </dependencies>
</project>
